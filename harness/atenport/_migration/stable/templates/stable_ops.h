// What this extension uses of ATen and torch's stable ABI lacks, written on top of that ABI.
#pragma once

#ifndef TORCH_TARGET_VERSION
#define TORCH_TARGET_VERSION 0x020a000000000000  // 2.10
#endif

#include <torch/csrc/stable/accelerator.h>
#include <torch/csrc/stable/library.h>
#include <torch/csrc/stable/ops.h>
#include <torch/csrc/stable/tensor.h>
#include <torch/headeronly/core/Dispatch_v2.h>
#include <torch/headeronly/core/TensorAccessor.h>

// These two have the overloads of abs, pow and the like for floats.
#include <math.h>
#include <stdlib.h>
//: standard headers

//: ::using_Tensor
using torch::stable::Tensor;

//: ::using_ScalarType
using torch::headeronly::ScalarType;

//: stable_ops::Tensor
using Tensor = torch::stable::Tensor;
using ScalarType = torch::headeronly::ScalarType;
using IntArrayRef = torch::headeronly::IntHeaderOnlyArrayRef;

//: stable_ops::str
template <typename... Parts>
std::string str(const Parts&... parts) {
  std::ostringstream text;
  ((text << parts), ...);
  return text.str();
}

//: c10::sizes
// As templates, they give way to those that later versions of torch have.
template <typename = void>
bool operator==(HeaderOnlyArrayRef<int64_t> a, HeaderOnlyArrayRef<int64_t> b) {
  return a.equals(b);
}

template <typename = void>
bool operator!=(HeaderOnlyArrayRef<int64_t> a, HeaderOnlyArrayRef<int64_t> b) {
  return !a.equals(b);
}

template <typename = void>
std::ostream& operator<<(std::ostream& out, HeaderOnlyArrayRef<int64_t> sizes) {
  out << '[';
  for (size_t i = 0; i < sizes.size(); i++) out << (i ? ", " : "") << sizes[i];
  return out << ']';
}

//: stable_ops::name_of
inline std::string name_of(torch::headeronly::DeviceType type) {
  if (type == torch::headeronly::kCPU) return "cpu";
  return type == torch::headeronly::kCUDA ? "cuda" : "device " + std::to_string(int(type));
}

inline std::string name_of(torch::stable::Device device) {
  return name_of(device.type()) + (device.has_index() ? ":" + std::to_string(device.index()) : "");
}

//: ::STABLE_CHECK_VALUE
// Python sees a ValueError.
#define STABLE_CHECK_VALUE(holds, ...) \
  if (!(holds)) throw std::invalid_argument(stable_ops::str(__VA_ARGS__))

//: ::STABLE_CHECK_INDEX
// Python sees an IndexError.
#define STABLE_CHECK_INDEX(holds, ...) \
  if (!(holds)) throw std::out_of_range(stable_ops::str(__VA_ARGS__))

//: ::STABLE_WARN
#define STABLE_WARN(...) \
  aoti_torch_warn(__func__, __FILE__, __LINE__, stable_ops::str(__VA_ARGS__).c_str())

//: ::STABLE_WARN_ONCE
#define STABLE_WARN_ONCE(...)                                                         \
  do {                                                                                \
    [[maybe_unused]] static const bool has_warned = (STABLE_WARN(__VA_ARGS__), true); \
  } while (false)

//: ::STABLE_DISPATCH_INDEX_TYPES
#define STABLE_INDEX_CASE(type, ...) \
  THO_PRIVATE_CASE_TYPE_USING_HINT(torch::headeronly::ScalarType::type, index_t, __VA_ARGS__)
#define STABLE_DISPATCH_INDEX_TYPES(type, name, ...) \
  THO_DISPATCH_SWITCH(type, name,                    \
                      STABLE_INDEX_CASE(Int, __VA_ARGS__) STABLE_INDEX_CASE(Long, __VA_ARGS__))

//: stable_ops::call
template <typename T>
struct Results {
  static T from(const StableIValue* stack) { return torch::stable::detail::to<T>(*stack); }
};

template <>
struct Results<void> {
  static void from(const StableIValue*) {}
};

template <typename... T>
struct Results<std::tuple<T...>> {
  static std::tuple<T...> from(const StableIValue* stack) { return {Results<T>::from(stack++)...}; }
};

// Calls an op through the dispatcher. It takes every argument of the op's schema, in order.
template <typename Result, typename... Arguments>
Result call(const char* op, const char* overload, const Arguments&... arguments) {
  StableIValue stack[sizeof...(Arguments) + 8] = {torch::stable::detail::from(arguments)...};
  if (torch_call_dispatcher(op, overload, stack, TORCH_ABI_VERSION) != TORCH_SUCCESS) {
    throw std::runtime_error(std::string(op) + " failed");
  }
  return Results<Result>::from(stack);
}

//: stable_ops::OptionalInts
// Unlike a std::optional, it can be made of `{0, 1}` and of `0`.
struct OptionalInts {
  OptionalInts(std::nullopt_t) {}
  OptionalInts(int64_t value) : list(std::vector<int64_t>{value}) {}
  OptionalInts(std::initializer_list<int64_t> values) : list(std::vector<int64_t>(values)) {}
  OptionalInts(IntArrayRef values) : list(values.vec()) {}
  OptionalInts(const std::vector<int64_t>& values) : list(values) {}
  std::optional<std::vector<int64_t>> list;
};

//: stable_ops::Options
// The dtype and device of a new tensor.
struct Options {
  Options() = default;
  Options(ScalarType dtype) : dtype_(dtype) {}
  Options(torch::stable::Device device) : device_(device) {}
  Options(torch::headeronly::DeviceType type) : device_(torch::stable::Device(type)) {}

  Options dtype(ScalarType value) const { return with(&Options::dtype_, value); }
  Options device(torch::stable::Device value) const { return with(&Options::device_, value); }
  Options device(torch::headeronly::DeviceType type, int index) const {
    return device({type, index});
  }
  Options layout(torch::headeronly::Layout value) const { return with(&Options::layout_, value); }
  Options pinned_memory(bool value) const { return with(&Options::pin_memory_, value); }
  Options requires_grad(bool value) const { return with(&Options::requires_grad_, value); }
  ScalarType dtype() const { return dtype_.value_or(ScalarType::Float); }
  torch::stable::Device device() const { return device_.value_or(torch::headeronly::kCPU); }

  Tensor tracked(Tensor made) const { return requires_grad_ ? made.set_requires_grad(true) : made; }

  template <typename Member, typename Value>
  Options with(Member member, Value value) const {
    Options changed = *this;
    changed.*member = value;
    return changed;
  }

  std::optional<ScalarType> dtype_;
  std::optional<torch::headeronly::Layout> layout_;
  std::optional<torch::stable::Device> device_;
  std::optional<bool> pin_memory_;
  bool requires_grad_ = false;
};

//: stable_ops::options
inline stable_ops::Options options(const Tensor& self) {
  return Options(self.scalar_type()).device(self.device());
}

//: stable_ops::type
// What ATen called a tensor's type. Two are equal if the dtype and the kind of device are.
struct Type : stable_ops::Options {
  bool is_cuda() const { return device().is_cuda(); }
  ScalarType scalarType() const { return dtype(); }
  bool operator==(const Type& other) const {
    return dtype() == other.dtype() && device().type() == other.device().type();
  }
  bool operator!=(const Type& other) const { return !(*this == other); }
};

inline Type type(const Tensor& self) {
  return {stable_ops::options(self)};
}

//: stable_ops::to
inline Tensor to(const Tensor& self, const stable_ops::Options& options, bool non_blocking = false,
                 bool copy = false) {
  return stable_ops::call<Tensor>("aten::to", "dtype_layout", self, options.dtype_, options.layout_,
                                  options.device_, options.pin_memory_, non_blocking, copy,
                                  std::nullopt);
}

inline Tensor to(const Tensor& self, torch::stable::Device device, ScalarType dtype,
                 bool non_blocking = false, bool copy = false) {
  return stable_ops::to(self, Options(dtype).device(device), non_blocking, copy);
}

inline Tensor to(const Tensor& self, const Tensor& other) {
  return stable_ops::to(self, other.device(), other.scalar_type());
}

//: stable_ops::cpu
inline Tensor cpu(const Tensor& self) {
  return stable_ops::to(self, torch::headeronly::kCPU);
}

//: stable_ops::cuda
inline Tensor cuda(const Tensor& self) {
  return stable_ops::to(self, torch::headeronly::kCUDA);
}

//: stable_ops::nbytes
inline size_t nbytes(const Tensor& self) {
  return self.numel() * self.element_size();
}

//: stable_ops::is_sparse
inline bool is_sparse(const Tensor& self) {
  int32_t layout;
  TORCH_ERROR_CODE_CHECK(aoti_torch_get_layout(self.get(), &layout));
  return layout == aoti_torch_layout_sparse_coo();
}

//: stable_ops::is_contiguous
inline bool is_contiguous(const Tensor& self, torch::headeronly::MemoryFormat format) {
  using Format = torch::headeronly::MemoryFormat;
  if (format != Format::ChannelsLast && format != Format::ChannelsLast3d)
    return self.is_contiguous();
  if (self.dim() != (format == Format::ChannelsLast ? 4 : 5)) return false;
  return stable_ops::movedim(self, 1, -1).is_contiguous();
}

//: stable_ops::isFloatingType
inline bool isFloatingType(ScalarType type) {
  return type == ScalarType::Float || type == ScalarType::Double || type == ScalarType::Half ||
         type == ScalarType::BFloat16;
}

//: stable_ops::isIntegralType
inline bool isIntegralType(ScalarType type, bool with_bool) {
  return type == ScalarType::Byte || type == ScalarType::Char || type == ScalarType::Short ||
         type == ScalarType::Int || type == ScalarType::Long ||
         (with_bool && type == ScalarType::Bool);
}

//: stable_ops::elementSize
inline size_t elementSize(ScalarType type) {
  return torch::stable::empty({0}, type).element_size();
}

//: stable_ops::Scalar
// A number of any type. The dispatcher takes none from here, so it goes as a tensor with no dims.
struct Scalar {
  template <typename T, typename = std::enable_if_t<std::numeric_limits<T>::is_specialized>>
  Scalar(T value) : real(static_cast<double>(value)), is_integer(std::is_integral_v<T>) {
    if constexpr (std::is_integral_v<T>) integer = value;
  }

  template <typename T>
  T to() const {
    return is_integer ? static_cast<T>(integer) : static_cast<T>(real);
  }
  float toFloat() const { return to<float>(); }
  double toDouble() const { return real; }
  int toInt() const { return to<int>(); }
  int64_t toLong() const { return to<int64_t>(); }
  bool toBool() const { return real != 0; }

  Tensor tensor() const {
    Tensor made = torch::stable::empty({}, is_integer ? ScalarType::Long : ScalarType::Double);
    if (is_integer) {
      *made.mutable_data_ptr<int64_t>() = integer;
    } else {
      *made.mutable_data_ptr<double>() = real;
    }
    return made;
  }

  double real;
  bool is_integer;
  int64_t integer = 0;
};

//: stable_ops::operand
// A number as a tensor that promotes the dtype of `other` no further than the number would.
inline Tensor operand(stable_ops::Scalar value, const Tensor& other) {
  const ScalarType dtype = other.scalar_type();
  if (!value.is_integer && stable_ops::isIntegralType(dtype, true)) {
    return stable_ops::to(value.tensor(), torch::stable::empty({0}).scalar_type());
  }
  if (other.dim() > 0 || dtype == ScalarType::Bool) return value.tensor();
  return stable_ops::to(value.tensor(), dtype);
}

//: stable_ops::operand_beside
inline Tensor operand_beside(stable_ops::Scalar value, const Tensor& other) {
  const Tensor number = stable_ops::operand(value, other);
  if (other.is_cpu()) return number;
  return stable_ops::fill_(torch::stable::new_empty(other, {}, number.scalar_type()), number);
}

inline std::optional<Tensor> operand_beside(std::optional<Scalar> value, const Tensor& other) {
  return value ? std::optional(operand_beside(*value, other)) : std::nullopt;
}

//: stable_ops::item
inline stable_ops::Scalar item(const Tensor& self) {
  STD_TORCH_CHECK(self.numel() == 1, "a tensor of ", self.numel(), " elements is not one number");
  if (stable_ops::isIntegralType(self.scalar_type(), true)) {
    return *stable_ops::to(self, torch::headeronly::kCPU, ScalarType::Long)
                .const_data_ptr<int64_t>();
  }
  return *stable_ops::to(self, torch::headeronly::kCPU, ScalarType::Double)
              .const_data_ptr<double>();
}

template <typename T>
T item(const Tensor& self) {
  return item(self).to<T>();
}

//: stable_ops::assign
// What `=` does to a part of a tensor.
inline void assign(const Tensor& part, const Tensor& value) {
  stable_ops::copy_(part, value);
}
inline void assign(const Tensor& part, stable_ops::Scalar value) {
  stable_ops::fill_(part, value);
}

//: stable_ops::full
inline Tensor full(IntArrayRef size, stable_ops::Scalar value, stable_ops::Options options = {}) {
  if (!options.dtype_ && value.is_integer) options.dtype_ = ScalarType::Long;
  const Tensor made = torch::stable::empty(size, options.dtype_, options.layout_, options.device_);
  return options.tracked(stable_ops::fill_(made, value));
}

//: stable_ops::full_like
inline Tensor full_like(const Tensor& self, stable_ops::Scalar value,
                        const stable_ops::Options& options = {}) {
  return stable_ops::fill_(stable_ops::empty_like(self, options), value);
}

//: stable_ops::new_full
inline Tensor new_full(const Tensor& self, IntArrayRef size, stable_ops::Scalar value,
                       const stable_ops::Options& options = {}) {
  return stable_ops::fill_(stable_ops::new_empty(self, size, options), value);
}

//: stable_ops::scalar_tensor
inline Tensor scalar_tensor(stable_ops::Scalar value, const stable_ops::Options& options = {}) {
  return stable_ops::fill_(stable_ops::empty({}, options), value);
}

//: stable_ops::arange
inline Tensor arange(stable_ops::Scalar start, Scalar end, Scalar step,
                     stable_ops::Options options = {}) {
  const double count = std::ceil((end.real - start.real) / step.real);
  STD_TORCH_CHECK(step.real != 0 && count >= 0, "arange's step does not lead to its end");
  const bool is_integer = start.is_integer && end.is_integer && step.is_integer;
  const Tensor made = torch::stable::empty({int64_t(count)}, ScalarType::Double);
  double* values = made.mutable_data_ptr<double>();
  for (int64_t i = 0; i < count; i++) values[i] = start.real + i * step.real;
  if (!options.dtype_) {
    options.dtype_ = is_integer ? ScalarType::Long : torch::stable::empty({0}).scalar_type();
  }
  return options.tracked(stable_ops::to(made, options));
}

inline Tensor arange(Scalar start, Scalar end, const Options& options = {}) {
  return arange(start, end, 1, options);
}

inline Tensor arange(Scalar end, const Options& options = {}) {
  return arange(0, end, 1, options);
}

//: stable_ops::from_blob
inline Tensor from_blob(void* data, IntArrayRef sizes, IntArrayRef strides,
                        const stable_ops::Options& options = {}) {
  return torch::stable::from_blob(data, sizes, strides, options.device(), options.dtype());
}

inline Tensor from_blob(void* data, IntArrayRef sizes, const Options& options = {}) {
  std::vector<int64_t> strides(sizes.size(), 1);
  for (size_t d = sizes.size(); d-- > 1;) strides[d - 1] = strides[d] * sizes[d];
  return stable_ops::from_blob(data, sizes, strides, options);
}

//: stable_ops::tensor
template <typename T>
Tensor tensor(const std::vector<T>& values, stable_ops::Options options = {}) {
  using Wide = std::conditional_t<std::is_integral_v<T>, int64_t, double>;
  const Tensor made = torch::stable::empty({int64_t(values.size())},
                                           torch::headeronly::CppTypeToScalarType<Wide>::value);
  std::copy(values.begin(), values.end(), made.mutable_data_ptr<Wide>());
  if (!options.dtype_) {
    options.dtype_ = std::is_same_v<T, bool> ? ScalarType::Bool
                     : std::is_integral_v<T> ? ScalarType::Long
                                             : torch::stable::empty({0}).scalar_type();
  }
  return options.tracked(stable_ops::to(made, options));
}

template <typename T>
Tensor tensor(std::initializer_list<T> values, const Options& options = {}) {
  return stable_ops::tensor(std::vector<T>(values), options);
}

template <typename T, typename = std::enable_if_t<std::is_arithmetic_v<T>>>
Tensor tensor(T value, const Options& options = {}) {
  return torch::stable::view(stable_ops::tensor(std::vector<T>{value}, options), {});
}

//: stable_ops::indexing
// What Python's `x[1:, None, ..., mask]` is in C++.
namespace indexing {

constexpr std::nullopt_t None = std::nullopt;
constexpr struct EllipsisType {
} Ellipsis;

struct Slice {
  Slice(std::optional<int64_t> start = None, std::optional<int64_t> stop = None,
        std::optional<int64_t> step = None)
      : start(start), stop(stop), step(step) {}
  std::optional<int64_t> start, stop, step;
};

struct TensorIndex {
  template <typename T,
            typename = std::enable_if_t<std::is_integral_v<T> && !std::is_same_v<T, bool>>>
  TensorIndex(T position) : position(position), dims(1) {}
  TensorIndex(Slice slice) : slice(slice), dims(1) {}
  TensorIndex(const Tensor& tensor) : tensor(tensor), dims(1) {
    const ScalarType dtype = tensor.scalar_type();
    if (dtype == ScalarType::Bool || dtype == ScalarType::Byte) dims = tensor.dim();
  }
  TensorIndex(std::nullopt_t) {}
  TensorIndex(EllipsisType) : is_ellipsis(true) {}
  TensorIndex(const char* text) : is_ellipsis(true) {
    STD_TORCH_CHECK(std::string(text) == "...", "no index: ", text);
  }

  std::optional<int64_t> position;
  std::optional<Slice> slice;
  std::optional<Tensor> tensor;
  bool is_ellipsis = false;
  int64_t dims = 0;  // That it takes up.
};

// Applies all but the tensors, and lists those by the dims of the view.
inline Tensor view_of(Tensor self, const std::vector<TensorIndex>& indices,
                      std::vector<std::optional<Tensor>>& tensors) {
  int64_t dim = 0, skipped = self.dim(), listed = 0;
  for (const TensorIndex& each : indices) skipped -= each.dims;
  STD_TORCH_CHECK(skipped >= 0, "too many indices for a tensor of ", self.dim(), " dims");
  for (const TensorIndex& each : indices) {
    if (each.position) {
      self = torch::stable::select(self, dim, *each.position);
    } else if (each.slice) {
      self = stable_ops::slice(self, dim++, each.slice->start, each.slice->stop,
                               each.slice->step.value_or(1));
    } else if (each.tensor) {
      tensors.resize(tensors.size() + dim - listed);
      tensors.push_back(each.tensor);
      listed = dim += each.dims;
    } else if (each.is_ellipsis) {
      dim += skipped;
    } else {
      self = torch::stable::unsqueeze(self, dim++);
    }
  }
  return self;
}

inline Tensor index(const Tensor& self, const std::vector<TensorIndex>& indices) {
  std::vector<std::optional<Tensor>> tensors;
  const Tensor view = view_of(self, indices, tensors);
  return tensors.empty() ? view : stable_ops::index(view, tensors);
}

inline Tensor index_put_(const Tensor& self, const std::vector<TensorIndex>& indices,
                         Tensor value) {
  std::vector<std::optional<Tensor>> tensors;
  const Tensor view = view_of(self, indices, tensors);
  while (tensors.empty() && value.dim() > view.dim() && value.size(0) == 1) {
    value = torch::stable::select(value, 0, 0);
  }
  tensors.empty() ? stable_ops::copy_(view, value) : stable_ops::index_put_(view, tensors, value);
  return self;
}

inline Tensor index_put_(const Tensor& self, const std::vector<TensorIndex>& indices,
                         stable_ops::Scalar value) {
  return index_put_(self, indices, stable_ops::to(value.tensor(), self));
}

}  // namespace indexing

//: stable_ops::add
// Only subtraction has a stable form, and that takes its factor as a float.
inline Tensor add(const Tensor& self, const Tensor& other, stable_ops::Scalar alpha = 1) {
  const auto is_integer = [](const Tensor& x) {
    return stable_ops::isIntegralType(x.scalar_type(), true);
  };
  if (!is_integer(self) && !is_integer(other)) {
    return torch::stable::subtract(self, other, -alpha.real);
  }
  const Tensor scaled = alpha.real == 1 ? other : stable_ops::mul(other, alpha);
  const ScalarType dtype = stable_ops::mul(self, scaled).scalar_type();
  const auto device = self.is_cpu() ? other.device() : self.device();
  const std::vector<Tensor> terms = stable_ops::broadcast_tensors(
      {stable_ops::to(self, device, dtype), stable_ops::to(scaled, device, dtype)});
  return stable_ops::sum(stable_ops::stack(terms), 0, false, dtype);
}

inline Tensor add(const Tensor& self, Scalar other, Scalar alpha = 1) {
  if (!stable_ops::isFloatingType(self.scalar_type())) {
    return add(self, stable_ops::operand(other, self), alpha);
  }
  return add(self, stable_ops::operand(other.real, self), alpha);
}

//: stable_ops::sub
template <typename Other>
Tensor sub(const Tensor& self, const Other& other, stable_ops::Scalar alpha = 1) {
  return stable_ops::add(self, other,
                         alpha.is_integer ? Scalar(-alpha.integer) : Scalar(-alpha.real));
}

//: stable_ops::rsub
template <typename Other>
Tensor rsub(const Tensor& self, const Other& other) {
  return stable_ops::add(stable_ops::neg(self), other);
}

//: stable_ops::addcmul
inline Tensor addcmul(const Tensor& self, const Tensor& a, const Tensor& b,
                      stable_ops::Scalar value = 1) {
  return stable_ops::add(self, stable_ops::mul(a, b), value);
}

//: stable_ops::addcdiv
inline Tensor addcdiv(const Tensor& self, const Tensor& a, const Tensor& b,
                      stable_ops::Scalar value = 1) {
  return stable_ops::add(self, stable_ops::div(a, b), value);
}

//: stable_ops::scaled_sum
// With a `beta` of 0, `self` is not read.
inline Tensor scaled_sum(const Tensor& self, const Tensor& product, stable_ops::Scalar beta,
                         Scalar alpha) {
  if (beta.real == 0) return stable_ops::mul(product, alpha);
  return stable_ops::add(beta.real == 1 ? self : stable_ops::mul(self, beta), product, alpha);
}

//: stable_ops::addmm
inline Tensor addmm(const Tensor& self, const Tensor& a, const Tensor& b,
                    stable_ops::Scalar beta = 1, Scalar alpha = 1) {
  return stable_ops::scaled_sum(self, stable_ops::mm(a, b), beta, alpha);
}

//: stable_ops::addmv
inline Tensor addmv(const Tensor& self, const Tensor& a, const Tensor& b,
                    stable_ops::Scalar beta = 1, Scalar alpha = 1) {
  return stable_ops::scaled_sum(self, stable_ops::mv(a, b), beta, alpha);
}

//: stable_ops::baddbmm
inline Tensor baddbmm(const Tensor& self, const Tensor& a, const Tensor& b,
                      stable_ops::Scalar beta = 1, Scalar alpha = 1) {
  return stable_ops::scaled_sum(self, stable_ops::bmm(a, b), beta, alpha);
}

//: stable_ops::index_add
inline Tensor index_add(const Tensor& self, int64_t dim, const Tensor& index,
                        const Tensor& source) {
  STD_TORCH_CHECK(index.numel() == source.size(dim), "index_add needs one index for each slice");
  std::vector<int64_t> shape(source.dim(), 1);
  shape.at(dim < 0 ? dim + source.dim() : dim) = -1;
  const Tensor places = torch::stable::reshape(stable_ops::to(index, ScalarType::Long), shape);
  return stable_ops::scatter_add(self, dim, stable_ops::expand_as(places, source), source);
}

//: stable_ops::leaky_relu
inline Tensor leaky_relu(const Tensor& self, stable_ops::Scalar slope = 0.01) {
  return stable_ops::where(stable_ops::gt(self, 0), self, stable_ops::mul(self, slope));
}

//: stable_ops::elu
inline Tensor elu(const Tensor& self, stable_ops::Scalar alpha = 1) {
  const Tensor below = stable_ops::expm1(stable_ops::clamp_max(self, 0));
  return stable_ops::where(stable_ops::gt(self, 0), self, stable_ops::mul(below, alpha));
}

//: stable_ops::accessor
template <typename T, size_t N>
torch::headeronly::HeaderOnlyTensorAccessor<T, N> accessor(const Tensor& self) {
  STD_TORCH_CHECK(self.dim() == N, "expected ", N, " dims, but the tensor has ", self.dim());
  T* data = self.mutable_data_ptr<std::remove_const_t<T>>();
  return {data, self.sizes().data(), self.strides().data()};
}

//: stable_ops::PackedTensorAccessor32
template <typename T, size_t N,
          template <typename> class Traits = torch::headeronly::DefaultPtrTraits>
using PackedTensorAccessor32 =
    torch::headeronly::HeaderOnlyGenericPackedTensorAccessor<T, N, Traits, int32_t>;

//: stable_ops::PackedTensorAccessor64
template <typename T, size_t N,
          template <typename> class Traits = torch::headeronly::DefaultPtrTraits>
using PackedTensorAccessor64 =
    torch::headeronly::HeaderOnlyGenericPackedTensorAccessor<T, N, Traits, int64_t>;

//: stable_ops::packed_accessor
template <typename T, size_t N,
          template <typename> class Traits = torch::headeronly::DefaultPtrTraits,
          typename Index = int64_t>
torch::headeronly::HeaderOnlyGenericPackedTensorAccessor<T, N, Traits, Index> packed_accessor(
    const Tensor& self) {
  STD_TORCH_CHECK(self.dim() == N, "expected ", N, " dims, but the tensor has ", self.dim());
  T* data = self.mutable_data_ptr<std::remove_const_t<T>>();
  return {data, self.sizes().data(), self.strides().data()};
}

//: stable_ops::packed_accessor32
template <typename T, size_t N,
          template <typename> class Traits = torch::headeronly::DefaultPtrTraits>
auto packed_accessor32(const Tensor& self) {
  STD_TORCH_CHECK(self.numel() <= INT32_MAX, "the tensor is too large for 32-bit indices");
  return stable_ops::packed_accessor<T, N, Traits, int32_t>(self);
}

//: stable_ops::packed_accessor64
template <typename T, size_t N,
          template <typename> class Traits = torch::headeronly::DefaultPtrTraits>
auto packed_accessor64(const Tensor& self) {
  return stable_ops::packed_accessor<T, N, Traits, int64_t>(self);
}

//: stable_ops::opmath_type
template <typename T>
using opmath_type = std::conditional_t<std::is_same_v<T, torch::headeronly::Half> ||
                                           std::is_same_v<T, torch::headeronly::BFloat16>,
                                       float, T>;

//: stable_ops::acc_type
template <typename T, bool is_cuda>
using acc_type = std::conditional_t<
    std::is_integral_v<T> && !std::is_same_v<T, bool>, int64_t,
    std::conditional_t<std::is_same_v<T, float> && !is_cuda, double, stable_ops::opmath_type<T>>>;

//: stable_ops::ceil_div
template <typename T>
C10_HOST_DEVICE T ceil_div(T a, T b) {
  return (a + b - 1) / b;
}

//: stable_ops::round_up
template <typename T>
C10_HOST_DEVICE T round_up(T a, T b) {
  return stable_ops::ceil_div(a, b) * b;
}

//: stable_ops::irange
template <typename T>
struct Range {
  T at, stop;
  constexpr Range begin() const { return *this; }
  constexpr Range end() const { return *this; }
  constexpr T operator*() const { return at; }
  constexpr void operator++() { at++; }
  constexpr bool operator!=(const Range&) const { return at < stop; }
};

template <typename T>
constexpr Range<T> irange(T stop) {
  return {0, stop};
}

template <typename S, typename T>
constexpr Range<T> irange(S start, T stop) {
  return {static_cast<T>(start), stop};
}

//: stable_ops::get_thread_num
inline int get_thread_num() {
  uint32_t number;
  TORCH_ERROR_CODE_CHECK(torch_get_thread_idx(&number));
  return number;
}

//: stable_ops::NoGradGuard
struct NoGradGuard {
  NoGradGuard() { aoti_torch_grad_mode_set_enabled(false); }
  ~NoGradGuard() { aoti_torch_grad_mode_set_enabled(was_enabled); }
  const bool was_enabled = aoti_torch_grad_mode_is_enabled();
};

//: stable_ops::CheckedFrom
using CheckedFrom = const char*;

//: stable_ops::TensorArg
struct TensorArg {
  TensorArg(const Tensor& tensor, const char* name, int) : tensor(tensor), name(name) {}
  const Tensor* operator->() const { return &tensor; }
  const Tensor& operator*() const { return tensor; }
  const Tensor& tensor;
  const char* name;
};

//: stable_ops::checkSameGPU
inline void checkSameGPU(const char* op, const stable_ops::TensorArg& a, const TensorArg& b) {
  STD_TORCH_CHECK(a->is_cuda() && a->device() == b->device(), op, ": ", a.name, " and ", b.name,
                  " must be on one GPU");
}

//: stable_ops::checkAllSameGPU
inline void checkAllSameGPU(const char* op, std::initializer_list<stable_ops::TensorArg> all) {
  const TensorArg* first = nullptr;
  for (const TensorArg& each : all) {
    if (each->defined() && first) stable_ops::checkSameGPU(op, *first, each);
    if (each->defined() && !first) first = &each;
  }
}

//: stable_ops::checkSameType
inline void checkSameType(const char* op, const stable_ops::TensorArg& a, const TensorArg& b) {
  STD_TORCH_CHECK(a->scalar_type() == b->scalar_type() && a->is_cuda() == b->is_cuda(), op, ": ",
                  a.name, " and ", b.name, " must be of one type");
}

//: stable_ops::checkAllSameType
inline void checkAllSameType(const char* op, std::initializer_list<stable_ops::TensorArg> all) {
  const TensorArg* first = nullptr;
  for (const TensorArg& each : all) {
    if (each->defined() && first) stable_ops::checkSameType(op, *first, each);
    if (each->defined() && !first) first = &each;
  }
}

//: stable_ops::checkContiguous
inline void checkContiguous(const char* op, const stable_ops::TensorArg& x) {
  STD_TORCH_CHECK(x->is_contiguous(), op, ": ", x.name, " must be contiguous");
}

//: stable_ops::checkAllContiguous
inline void checkAllContiguous(const char* op, std::initializer_list<stable_ops::TensorArg> all) {
  for (const TensorArg& each : all) {
    if (each->defined()) stable_ops::checkContiguous(op, each);
  }
}

//: stable_ops::checkDim
inline void checkDim(const char* op, const stable_ops::TensorArg& x, int64_t dims) {
  STD_TORCH_CHECK(x->dim() == dims, op, ": ", x.name, " must have ", dims, " dims");
}

//: stable_ops::checkScalarType
inline void checkScalarType(const char* op, const stable_ops::TensorArg& x, ScalarType dtype) {
  STD_TORCH_CHECK(x->scalar_type() == dtype, op, ": ", x.name, " must be of ", dtype);
}

//: stable_ops::checkSameSize
inline void checkSameSize(const char* op, const stable_ops::TensorArg& a, const TensorArg& b) {
  STD_TORCH_CHECK(a->sizes().equals(b->sizes()), op, ": ", a.name, " and ", b.name,
                  " must have one shape");
}

//: stable_ops::device_of
inline std::optional<torch::stable::Device> device_of(const Tensor& self) {
  return self.defined() ? std::optional(self.device()) : std::nullopt;
}

//: stable_ops::DeviceGuard
// Makes a GPU the current one for a scope. For the CPU it does nothing.
class DeviceGuard {
 public:
  DeviceGuard() = default;
  explicit DeviceGuard(std::optional<torch::stable::Device> device) {
    if (device) set_device(*device);
  }
  explicit DeviceGuard(int index) { set_index(index); }

  void set_device(torch::stable::Device device) {
    if (!device.is_cpu()) set_index(device.index());
  }
  void reset_device(torch::stable::Device device) { set_device(device); }
  void set_index(int index) {
    if (index >= 0 && guard_) guard_->set_index(index);
    if (index >= 0 && !guard_) guard_.emplace(index);
  }

 private:
  std::optional<torch::stable::accelerator::DeviceGuard> guard_;
};

//: stable_ops::CUDAGuard
// It also refuses any device but a GPU.
struct CUDAGuard : stable_ops::DeviceGuard {
  CUDAGuard() = default;
  explicit CUDAGuard(std::optional<torch::stable::Device> device) : DeviceGuard(device) {
    STD_TORCH_CHECK(!device || device->is_cuda(), "expected a CUDA device");
  }
  explicit CUDAGuard(int index) : DeviceGuard(index) {}
};

//: ::STD_CUDA_CHECK STD_CUDA_KERNEL_LAUNCH_CHECK
// torch declares these only under USE_CUDA, which may mean something else to this extension.
extern "C" AOTITorchError torch_c10_cuda_check_msg(int32_t, const char*, const char*, uint32_t,
                                                   bool, char**);
extern "C" void torch_c10_cuda_free_error_msg(char*);
#include <torch/csrc/stable/macros.h>

//: ::cuda_stream
// torch declares this only under USE_CUDA, which may mean something else to this extension.
extern "C" AOTITorchError aoti_torch_get_current_cuda_stream(int32_t, void**);
struct CUstream_st;

//: stable_ops::current_stream ::cuda_stream
inline CUstream_st* current_stream(int device = -1) {
  if (device < 0) device = torch::stable::accelerator::getCurrentDeviceIndex();
  void* stream;
  TORCH_ERROR_CODE_CHECK(aoti_torch_get_current_cuda_stream(device, &stream));
  return static_cast<CUstream_st*>(stream);
}

//: stable_ops::default_stream ::cuda_stream
inline CUstream_st* default_stream(int = -1) {
  return nullptr;
}

//: stable_ops::warp_size
inline int warp_size() {
  return C10_WARP_SIZE;
}

//: ::cuda_blas
extern "C" AOTITorchError torch_get_current_cuda_blas_handle(void**);
struct cublasContext;

//: stable_ops::blas_handle ::cuda_blas
inline cublasContext* blas_handle() {
  void* handle;
  TORCH_ERROR_CODE_CHECK(torch_get_current_cuda_blas_handle(&handle));
  return static_cast<cublasContext*>(handle);
}

//: ::STABLE_CUBLAS_CHECK
#define STABLE_CUBLAS_CHECK(call)                                    \
  do {                                                               \
    const int blas_status = (call);                                  \
    STD_TORCH_CHECK(blas_status == 0, "cuBLAS error ", blas_status); \
  } while (false)

//: ::cuda_memory
extern "C" AOTITorchError aoti_torch_cuda_caching_allocator_raw_alloc(uint64_t, void**);
extern "C" AOTITorchError aoti_torch_cuda_caching_allocator_raw_delete(void*);

//: stable_ops::raw_alloc ::cuda_memory
inline void* raw_alloc(size_t bytes) {
  void* memory;
  TORCH_ERROR_CODE_CHECK(aoti_torch_cuda_caching_allocator_raw_alloc(bytes, &memory));
  return memory;
}

//: stable_ops::raw_delete ::cuda_memory
inline void raw_delete(void* memory) {
  TORCH_ERROR_CODE_CHECK(aoti_torch_cuda_caching_allocator_raw_delete(memory));
}

//: ::cuda_runtime
#if __has_include(<cuda_runtime.h>)
#include <cuda_runtime.h>
#endif
#include <map>
#include <mutex>

//: stable_ops::device_properties ::cuda_runtime
#ifdef CUDART_VERSION
inline cudaDeviceProp* device_properties(int device = -1) {
  static std::mutex mutex;
  static std::map<int, cudaDeviceProp> known;
  if (device < 0) device = torch::stable::accelerator::getCurrentDeviceIndex();
  const std::lock_guard<std::mutex> lock(mutex);
  if (!known.count(device)) {
    cudaDeviceProp properties;
    STD_CUDA_CHECK(cudaGetDeviceProperties(&properties, device));
    known[device] = properties;
  }
  return &known[device];
}
#endif

//: ::CUDA_KERNEL_LOOP CUDA_KERNEL_LOOP_TYPE
#define CUDA_KERNEL_LOOP_TYPE(i, n, Index)                           \
  int64_t wide_##i = int64_t(blockIdx.x) * blockDim.x + threadIdx.x; \
  for (Index i = wide_##i; wide_##i < (n); wide_##i += blockDim.x * gridDim.x, i = wide_##i)
#define CUDA_KERNEL_LOOP(i, n) CUDA_KERNEL_LOOP_TYPE(i, n, int)

//: stable_ops::GET_BLOCKS CUDA_NUM_THREADS
constexpr int CUDA_NUM_THREADS = 1024;

inline int GET_BLOCKS(int64_t count, int64_t threads = CUDA_NUM_THREADS) {
  STD_TORCH_CHECK(count > 0 && (count - 1) / threads < INT32_MAX, "cannot launch ", count,
                  " threads");
  return (count - 1) / threads + 1;
}

//: stable_ops::atomic_update
#ifdef __CUDACC__
// Replaces *address by change(*address), and returns what it held. CUDA swaps only whole words.
template <typename T, typename Change>
__device__ T atomic_update(T* address, Change change) {
  using Word = std::conditional_t<sizeof(T) == 8, unsigned long long, unsigned int>;
  using Bits = std::conditional_t<sizeof(T) == 1, uint8_t,
                                  std::conditional_t<sizeof(T) == 2, uint16_t, Word>>;
  const size_t offset = reinterpret_cast<size_t>(address) % sizeof(Word);
  Word* word = reinterpret_cast<Word*>(reinterpret_cast<char*>(address) - offset);
  // By shifts: where a half is stored byte by byte, CUDA 13.0 converts its value into the low byte.
  const int shift = 8 * offset;
  const Word mask = ~Word{0} >> 8 * (sizeof(Word) - sizeof(T)) << shift;
  for (Word seen = *word;;) {
    Bits bits = seen >> shift;
    T old;
    memcpy(&old, &bits, sizeof(T));
    const T changed = change(old);
    memcpy(&bits, &changed, sizeof(T));
    const Word found = atomicCAS(word, seen, (seen & ~mask) | Word{bits} << shift);
    if (found == seen) return old;
    seen = found;
  }
}
#endif

//: ::gpuAtomicAdd gpuAtomicAddNoReturn atomics
#ifdef __CUDACC__
template <typename T>
__device__ T gpuAtomicAdd(T* address, std::common_type_t<T> value) {
  if constexpr (std::is_same_v<T, float> || std::is_same_v<T, double> || std::is_same_v<T, int>) {
    return atomicAdd(address, value);
  } else {
    return stable_ops::atomic_update(address, [=](T old) -> T { return old + value; });
  }
}

template <typename T>
__device__ void gpuAtomicAddNoReturn(T* address, std::common_type_t<T> value) {
  gpuAtomicAdd(address, value);
}

// For the types that CUDA's own does not take.
template <typename T, typename = std::enable_if_t<sizeof(T) < 4 || std::is_same_v<T, int64_t>>>
__device__ T atomicAdd(T* address, std::common_type_t<T> value) {
  return gpuAtomicAdd(address, value);
}
#endif

//: ::gpuAtomicMax gpuAtomicMin gpuAtomicMul
#ifdef __CUDACC__
template <typename T>
__device__ T gpuAtomicMax(T* address, std::common_type_t<T> value) {
  return stable_ops::atomic_update(address,
                                   [=](T old) { return old > value || old != old ? old : value; });
}

template <typename T>
__device__ T gpuAtomicMin(T* address, std::common_type_t<T> value) {
  return stable_ops::atomic_update(address,
                                   [=](T old) { return old < value || old != old ? old : value; });
}

template <typename T>
__device__ T gpuAtomicMul(T* address, std::common_type_t<T> value) {
  return stable_ops::atomic_update(address, [=](T old) -> T { return old * value; });
}
#endif
