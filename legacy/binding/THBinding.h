// Binds TH and THC functions to operators whose schemas are already defined.
//
// A family lists its bindings once, in a header that a CPU file includes after THBindingCpu.h and a
// CUDA file includes after THBindingCuda.h:
//
//   TH_LIBRARY_IMPL(m) {
//     m.pointwise({"add.Tensor", "add.out", "add_.Tensor"}, TH_FUNCTION(cadd),
//                 {"self", "alpha", "other"});
//   }
//
// That is: the overloads, the function, and the schema's names for the function's parameters after
// its first. The first is the result: the argument that the schema writes to, or a new tensor. The
// first tensor named picks the element type and the device. The C signature says the rest: every
// tensor must have exactly its parameter's type, and every number is converted to its parameter's.
// th::mask, th::dim, th::item, th::items and th::shape mark the arguments that need more than that.
//
// Each overload also gets a version bump, and a backward that raises. Nothing here includes torch,
// so a family's binding files compile in about a second.
#pragma once

#include <initializer_list>
#include <memory>
#include <optional>
#include <tuple>
#include <type_traits>
#include <variant>
#include <vector>

#include "TH/TH.h"

struct THCState;

namespace torch {
class Library;
}

namespace th {

enum class Backend { CPU, CUDA };
enum class Type { Byte, Char, Short, Int, Long, Half, Float, Double };

// The state that lends PyTorch's current stream and allocator to THC. Only in a CUDA build.
THCState* cudaState();

template <typename T>
constexpr Type typeOf() {
  if constexpr (std::is_same_v<T, uint8_t>)
    return Type::Byte;
  else if constexpr (std::is_same_v<T, int8_t>)
    return Type::Char;
  else if constexpr (std::is_same_v<T, int16_t>)
    return Type::Short;
  else if constexpr (std::is_same_v<T, int32_t>)
    return Type::Int;
  else if constexpr (std::is_same_v<T, int64_t>)
    return Type::Long;
  else if constexpr (std::is_same_v<T, THHalf>)
    return Type::Half;
  else if constexpr (std::is_same_v<T, float>)
    return Type::Float;
  else {
    static_assert(std::is_same_v<T, double>, "a parameter must be a TH tensor or element type");
    return Type::Double;
  }
}

template <typename Tensor>
constexpr Type elementTypeOf() {
  return typeOf<std::remove_pointer_t<decltype(std::declval<Tensor>().storage->data)>>();
}

// One call's arguments, handed out in the order of the TH function's parameters.
class Arguments {
 public:
  template <typename Parameter>
  Parameter next() {
    using Pointee = std::remove_const_t<std::remove_pointer_t<Parameter>>;
    constexpr bool isNumber = std::is_arithmetic_v<Pointee> || std::is_same_v<Pointee, THHalf>;
    if constexpr (std::is_same_v<Parameter, THCState*>) {
      return cudaState();
    } else if constexpr (std::is_same_v<Parameter, const char*>) {
      return nextText();
    } else if constexpr (std::is_pointer_v<Pointee>) {
      return reinterpret_cast<Parameter>(
          nextTensors(elementTypeOf<std::remove_pointer_t<Pointee>>()));
    } else if constexpr (std::is_pointer_v<Parameter> && isNumber) {
      return static_cast<Parameter>(nextNumbers(typeOf<Pointee>(), sizeof(Pointee)));
    } else if constexpr (std::is_pointer_v<Parameter>) {
      return reinterpret_cast<Parameter>(nextTensor(elementTypeOf<Pointee>()));
    } else {
      Parameter number;
      nextNumber(typeOf<Parameter>(), &number);
      return number;
    }
  }

 protected:
  ~Arguments() = default;
  virtual THRawTensor* nextTensor(Type type) = 0;
  virtual void nextNumber(Type type, void* destination) = 0;
  virtual THRawTensor** nextTensors(Type type) = 0;
  virtual void* nextNumbers(Type type, size_t itemSize) = 0;
  virtual const char* nextText() = 0;
};

template <typename... Parameters>
void callWith(void (*function)(Parameters...), Arguments& arguments) {
  // Braces evaluate left to right, which a call's parentheses do not promise.
  std::apply(function, std::tuple<Parameters...>{arguments.next<Parameters>()...});
}

// A generic function's instance for one element type.
struct Instance {
  Type type;
  void (*call)(Arguments&);
};
using Function = std::vector<Instance>;

// A schema argument's name and, if it is optional, the number that stands for None.
struct Parameter {
  enum class Role { Plain, Mask, Dim, Item, Items, Shape, Length, Result };

  Parameter(const char* name, Role role = Role::Plain) : name(name), role(role) {}
  template <typename Number>
  Parameter(const char* name, Number ifNone) : name(name), ifNone(ifNone) {}

  const char* name;
  Role role = Role::Plain;
  std::optional<std::variant<int64_t, double>> ifNone;
  size_t place = 0;  // Of a result, among the schema's.
};

// A bool tensor, which TH sees as bytes.
inline Parameter mask(const char* name) {
  return {name, Parameter::Role::Mask};
}

// A dimension of the first tensor. A negative one counts from the end.
inline Parameter dim(const char* name) {
  return {name, Parameter::Role::Dim};
}

// A tensor of no dimensions, of any type and on any device, which TH sees as a number.
inline Parameter item(const char* name) {
  return {name, Parameter::Role::Item};
}

// A CPU vector that stands for a list of numbers.
inline Parameter items(const char* name) {
  return {name, Parameter::Role::Items};
}

// A tensor whose shape the result is given first, for a function that does not resize it.
inline Parameter shape(const char* name) {
  return {name, Parameter::Role::Shape};
}

// How many members a list has. TH sees the list itself as an array.
inline Parameter length(const char* name) {
  return {name, Parameter::Role::Length};
}

// For `general`: the tensor that the overload writes this result to, or else a new one of the
// parameter's type. A result that is a number is written through a pointer.
inline Parameter result(size_t place) {
  Parameter parameter("result", Parameter::Role::Result);
  parameter.place = place;
  return parameter;
}

class Library {
 public:
  using Overloads = std::initializer_list<const char*>;
  using Parameters = std::initializer_list<Parameter>;

  Library(const char* ns, Backend backend, void (*bindAll)(Library&));
  ~Library();

  // Broadcasts the tensors first. In place, they must broadcast to the shape of `self`.
  void pointwise(Overloads overloads, const Function& function, Parameters parameters);
  // Passes the tensors as they are.
  void plain(Overloads overloads, const Function& function, Parameters parameters);
  // As `plain`, for any number of results and written tensors. Here `parameters` names all of the
  // function's, and each result is a th::result.
  void general(Overloads overloads, const Function& function, Parameters parameters);
  // Broadcasts the other tensors to the shape of the first, which never grows.
  void shapedLikeFirst(Overloads overloads, const Function& function, Parameters parameters);
  // Casts the first tensor to the result's type: that of the tensor written to, or the schema's
  // `dtype`, or Long if it holds integers.
  void accumulating(Overloads overloads, const Function& function, Parameters parameters);
  // One pointwise call for each position in the lists; any other argument goes to every call. An
  // overload that returns nothing writes to the first list. A call that raises ends the loop.
  void forEach(Overloads overloads, const Function& function, Parameters parameters);
  // For what TH lacked. These raise "TH has no <what>".
  void absent(Overloads overloads, const char* what);

 private:
  template <typename Kernel, typename Setting>
  void bind(Overloads overloads, const Setting& setting);

  const Backend backend_;
  std::unique_ptr<torch::Library> kernels_;
  std::unique_ptr<torch::Library> autograd_;
};

}  // namespace th

#define TH_INSTANCE(TYPE, FUNCTION)                                                       \
  th::Instance {                                                                          \
    th::Type::TYPE, [](th::Arguments& arguments) { th::callWith(::FUNCTION, arguments); } \
  }

// The function for every type of the backend, or for its floating-point types only.
#define TH_FUNCTION(NAME) (th::Function{TH_INT_INSTANCES(NAME), TH_FLOAT_INSTANCES(NAME)})
#define TH_FLOAT_FUNCTION(NAME) (th::Function{TH_FLOAT_INSTANCES(NAME)})

#define TH_STRINGIFY(x) TH_STRINGIFY_EXPAND(x)
#define TH_STRINGIFY_EXPAND(x) #x

// As TORCH_LIBRARY_IMPL, for ATENPORT_NAMESPACE and the including file's backend. One to a file.
#define TH_LIBRARY_IMPL(m)                                                                     \
  static void thBindAll(th::Library&);                                                         \
  static const th::Library thLibrary(TH_STRINGIFY(ATENPORT_NAMESPACE), TH_BACKEND, thBindAll); \
  static void thBindAll(th::Library& m)
