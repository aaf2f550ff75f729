format: 1

ops:
  foreach_add:
    schemas:
      - foreach_add.List(Tensor[] self, Tensor[] other, *, Scalar alpha=1) -> Tensor[]
      - foreach_add_.List(Tensor(a!)[] self, Tensor[] other, *, Scalar alpha=1) -> ()
      - foreach_add.Scalar(Tensor[] self, Scalar scalar) -> Tensor[]
      - foreach_add_.Scalar(Tensor(a!)[] self, Scalar scalar) -> ()
      - foreach_add.ScalarList(Tensor[] self, Scalar[] scalars) -> Tensor[]
      - foreach_add_.ScalarList(Tensor(a!)[] self, Scalar[] scalars) -> ()
      - foreach_add.Tensor(Tensor[] self, Tensor other, *, Scalar alpha=1) -> Tensor[]
      - foreach_add_.Tensor(Tensor(a!)[] self, Tensor other, *, Scalar alpha=1) -> ()
    dtypes: [bool, uint8, int8, int16, int32, int64,
             float16, bfloat16, float32, float64, complex64, complex128]
    dispatch: {cpu: ported, cuda: ported}
  foreach_sub:
    schemas:
      - foreach_sub.List(Tensor[] self, Tensor[] other, *, Scalar alpha=1) -> Tensor[]
      - foreach_sub_.List(Tensor(a!)[] self, Tensor[] other, *, Scalar alpha=1) -> ()
      - foreach_sub.Scalar(Tensor[] self, Scalar scalar) -> Tensor[]
      - foreach_sub_.Scalar(Tensor(a!)[] self, Scalar scalar) -> ()
      - foreach_sub.ScalarList(Tensor[] self, Scalar[] scalars) -> Tensor[]
      - foreach_sub_.ScalarList(Tensor(a!)[] self, Scalar[] scalars) -> ()
      - foreach_sub.Tensor(Tensor[] self, Tensor other, *, Scalar alpha=1) -> Tensor[]
      - foreach_sub_.Tensor(Tensor(a!)[] self, Tensor other, *, Scalar alpha=1) -> ()
    dtypes: [uint8, int8, int16, int32, int64,
             float16, bfloat16, float32, float64, complex64, complex128]
    dispatch: {cpu: ported, cuda: ported}
  foreach_mul:
    schemas:
      - foreach_mul.List(Tensor[] self, Tensor[] other) -> Tensor[]
      - foreach_mul_.List(Tensor(a!)[] self, Tensor[] other) -> ()
      - foreach_mul.Scalar(Tensor[] self, Scalar scalar) -> Tensor[]
      - foreach_mul_.Scalar(Tensor(a!)[] self, Scalar scalar) -> ()
      - foreach_mul.ScalarList(Tensor[] self, Scalar[] scalars) -> Tensor[]
      - foreach_mul_.ScalarList(Tensor(a!)[] self, Scalar[] scalars) -> ()
      - foreach_mul.Tensor(Tensor[] self, Tensor other) -> Tensor[]
      - foreach_mul_.Tensor(Tensor(a!)[] self, Tensor other) -> ()
    dtypes: [bool, uint8, int8, int16, int32, int64,
             float16, bfloat16, float32, float64, complex64, complex128]
    dispatch: {cpu: ported, cuda: ported}
  foreach_div:
    schemas:
      - foreach_div.List(Tensor[] self, Tensor[] other) -> Tensor[]
      - foreach_div_.List(Tensor(a!)[] self, Tensor[] other) -> ()
      - foreach_div.Scalar(Tensor[] self, Scalar scalar) -> Tensor[]
      - foreach_div_.Scalar(Tensor(a!)[] self, Scalar scalar) -> ()
      - foreach_div.ScalarList(Tensor[] self, Scalar[] scalars) -> Tensor[]
      - foreach_div_.ScalarList(Tensor(a!)[] self, Scalar[] scalars) -> ()
      - foreach_div.Tensor(Tensor[] self, Tensor other) -> Tensor[]
      - foreach_div_.Tensor(Tensor(a!)[] self, Tensor other) -> ()
    dtypes: [bool, uint8, int8, int16, int32, int64,
             float16, bfloat16, float32, float64, complex64, complex128]
    dispatch: {cpu: ported, cuda: ported}
  foreach_addcmul:
    schemas:
      - foreach_addcmul.Scalar(Tensor[] self, Tensor[] tensor1, Tensor[] tensor2, Scalar value=1) -> Tensor[]
      - foreach_addcmul_.Scalar(Tensor(a!)[] self, Tensor[] tensor1, Tensor[] tensor2, Scalar value=1) -> ()
      - foreach_addcmul.ScalarList(Tensor[] self, Tensor[] tensor1, Tensor[] tensor2, Scalar[] scalars) -> Tensor[]
      - foreach_addcmul_.ScalarList(Tensor(a!)[] self, Tensor[] tensor1, Tensor[] tensor2, Scalar[] scalars) -> ()
      - foreach_addcmul.Tensor(Tensor[] self, Tensor[] tensor1, Tensor[] tensor2, Tensor scalars) -> Tensor[]
      - foreach_addcmul_.Tensor(Tensor(a!)[] self, Tensor[] tensor1, Tensor[] tensor2, Tensor scalars) -> ()
    dtypes: [uint8, int8, int16, int32, int64,
             float16, bfloat16, float32, float64, complex64, complex128]
    dispatch: {cpu: ported, cuda: ported}
  foreach_addcdiv:
    schemas:
      - foreach_addcdiv.Scalar(Tensor[] self, Tensor[] tensor1, Tensor[] tensor2, Scalar value=1) -> Tensor[]
      - foreach_addcdiv_.Scalar(Tensor(a!)[] self, Tensor[] tensor1, Tensor[] tensor2, Scalar value=1) -> ()
      - foreach_addcdiv.ScalarList(Tensor[] self, Tensor[] tensor1, Tensor[] tensor2, Scalar[] scalars) -> Tensor[]
      - foreach_addcdiv_.ScalarList(Tensor(a!)[] self, Tensor[] tensor1, Tensor[] tensor2, Scalar[] scalars) -> ()
      - foreach_addcdiv.Tensor(Tensor[] self, Tensor[] tensor1, Tensor[] tensor2, Tensor scalars) -> Tensor[]
      - foreach_addcdiv_.Tensor(Tensor(a!)[] self, Tensor[] tensor1, Tensor[] tensor2, Tensor scalars) -> ()
    dtypes: [float16, bfloat16, float32, float64, complex64, complex128]
    dispatch: {cpu: ported, cuda: ported}

# On a GPU, the port is slower than torch for many small tensors.
integration:
  foreach_add: &taken {mixed_dtypes: false, min_elements: {cpu: 0, cuda: 262144}}
  foreach_sub: *taken
  foreach_mul: *taken
  foreach_div:
    <<: *taken
    # Integers are cast, and ATen's CPU cast gives an expanded operand a say in the result's layout.
    dtypes: {cpu: [float16, bfloat16, float32, float64, complex64, complex128]}
  foreach_addcmul: *taken
  foreach_addcdiv: *taken

implementations:
  legacy:
    runtime: th
    sources: [legacy/foreach/*.c, legacy/foreach/*.cpp, legacy/foreach/*.cu,
              legacy/arithmetic/*.c, legacy/arithmetic/*.cu, legacy/addc/*.c, legacy/addc/*.cu]
    dtypes:
      cpu: [uint8, int8, int16, int32, int64, float32, float64]
      cuda: [uint8, int8, int16, int32, int64, float16, float32, float64]
  ported:
    runtime: aten
    sources: [ported/foreach/*.cpp, ported/foreach/*.cu,
              ported/arithmetic/*_cpu.cpp, ported/arithmetic/add.cu, ported/arithmetic/mul.cu,
              ported/addc/*_cpu.cpp, ported/addc/*.cu]

surveyed_torch: {cpu: [2.11, 2.13, 2.14], cuda: [2.11]}

differences:
  - name: promotion
    kind: intended-change
    when: [mixed-dtypes]
    legacy: [refuses]
    ported: [returns]
    reason: TH took one dtype for all tensors. ATen promotes.
  - name: result-strides
    kind: intended-change
    forms: [functional]
    when: [strided-input]
    legacy: [other-strides]
    ported: [returns]
    reason: TH's results were contiguous. ATen's follow the inputs.
  - name: expanded-output
    kind: intended-change
    when: [expanded-output]
    legacy: [wrong-values, accepts]
    ported: [raises]
    reason: TH did not check for an output that overlaps itself, and wrote garbage.
  - name: partial-overlap
    kind: intended-change
    when: [partial-overlap]
    legacy: [wrong-values, accepts]
    ported: [raises]
    reason: TH did not check for an output that overlaps an input in part.
  - name: cpu-scalar
    kind: intended-change
    devices: [cuda]
    when: [cpu-operand]
    legacy: [refuses]
    ported: [returns]
    reason: THC took no 0-dim CPU tensor as an operand.
  - name: scalar-promotion
    kind: intended-change
    ops: [foreach_add, foreach_sub, foreach_mul, foreach_div]
    when: [scalar-promotes]
    legacy: [wrong-dtype, refuses, accepts]
    ported: [returns, raises]
    reason: >-
      TH cast a scalar to the tensor's type, so an integer times 0.5 was 0 and a complex scalar was
      refused. ATen promotes, and raises in place.
  - name: tensor-as-a-number
    kind: intended-change
    ops: [foreach_add, foreach_sub, foreach_mul, foreach_div]
    when: [tensor-operand, mixed-dtypes]
    legacy: [wrong-dtype, accepts]
    ported: [returns, raises]
    reason: The loop of TH calls reads a 0-dim operand as a number, so it does not promote.
  - name: wide-scalar
    kind: intended-change
    ops: [foreach_add, foreach_sub, foreach_mul, foreach_div]
    when: [extreme-scalar, integers]
    legacy: [refuses, accepts]
    ported: [returns, raises]
    reason: >-
      TH refused a scalar that the integer type cannot hold. ATen lets an operand wrap, and checks
      the negated alpha of a subtraction.
  - name: integer-division
    kind: intended-change
    ops: [foreach_div]
    when: [integer-dividend]
    legacy: [wrong-dtype, accepts, crash]
    ported: [returns, raises]
    reason: >-
      TH's division of integers truncates, and on CPU dies of a zero. ATen gives floats, and raises
      in place.
  - name: divisor-truncates-to-zero
    kind: legacy-bug
    ops: [foreach_div]
    devices: [cpu]
    when: [scalar-promotes]
    legacy: [crash]
    ported: [returns, raises]
    reason: TH casts a divisor such as 0.1 to the tensor's integer type, and dies of the zero.
  - name: integer-addcdiv
    kind: intended-change
    ops: [foreach_addcdiv]
    when: [integers]
    legacy: [accepts]
    ported: [raises]
    reason: TH's addcdiv truncates integers. ATen refuses them.
  - name: boolean-alpha
    kind: intended-change
    ops: [foreach_add, foreach_sub]
    when: [boolean-alpha]
    legacy: [accepts]
    ported: [raises]
    reason: TH took True as 1. ATen wants a bool result for a bool alpha.
  - name: boolean-subtraction
    kind: intended-change
    ops: [foreach_sub]
    when: [boolean-operand]
    legacy: [accepts]
    ported: [raises]
    reason: TH subtracted a bool as 0 or 1. ATen refuses.
  - name: legacy-fails-midway
    kind: intended-change
    forms: [in-place]
    when: [several-members]
    legacy: [writes-then-refuses]
    ported: [returns, raises]
    reason: >-
      A loop of TH calls has changed the earlier members when it refuses one. The port checks them
      all first.
  - name: builtin-fails-midway
    kind: intended-change
    forms: [in-place]
    when: [several-members]
    builtin: [writes-then-refuses]
    ported: [raises]
    reason: >-
      ATen's slow route has changed the earlier members when it refuses one. The port checks them
      all first.
  - name: legacy-lazy-bits
    kind: intended-change
    forms: [in-place]
    when: [lazy-bits]
    legacy: [refuses]
    ported: [returns]
    reason: >-
      Torch's fallback for the negative bit cannot write to a list. The port resolves the bit
      itself.
  - name: builtin-lazy-bits
    kind: builtin-bug
    forms: [in-place]
    when: [lazy-bits]
    builtin: [refuses]
    ported: [returns]
    reason: Torch's fallbacks for the conjugate and negative bits cannot write to a list.
  - name: strides-after-a-cast
    kind: intended-change
    devices: [cpu]
    forms: [functional]
    when: [mixed-dtypes, expanded-input]
    builtin: [other-strides]
    ported: [returns]
    reason: >-
      ATen's CPU cast fills in an expanded operand, which then has a say in the result's layout. The
      port keeps it expanded, as ATen does on CUDA.
  - name: builtin-half-scalar
    kind: intended-change
    ops: [foreach_add, foreach_sub]
    devices: [cpu]
    dtypes: [float16]
    when: [extreme-scalar]
    builtin: [refuses, wrong-values]
    ported: [returns]
    reason: >-
      ATen rounds scalars to half on CPU: it refuses a large alpha. The port keeps them in float, as
      ATen does on CUDA.
  - name: half-scalar-in-place
    kind: builtin-bug
    ops: [foreach_mul]
    devices: [cpu]
    forms: [in-place]
    dtypes: [float16]
    when: [extreme-scalar]
    builtin: [wrong-values]
    ported: [returns]
    reason: Only in place, ATen rounds the scalar to half, so a large one overflows.
  - name: half-tail-overflow
    kind: builtin-bug
    ops: [foreach_add, foreach_sub]
    devices: [cpu]
    dtypes: [float16, bfloat16]
    when: [extreme-values]
    builtin: [wrong-values]
    ported: [returns]
    reason: The scalar tail of ATen's loop rounds alpha * other to half. Its vector body does not.
  - name: least-alpha
    kind: builtin-bug
    ops: [foreach_sub]
    devices: [cpu]
    dtypes: [bfloat16, float32, float64, complex64, complex128]
    when: [extreme-scalar]
    builtin: [wrong-values]
    ported: [returns]
    reason: ATen negates alpha as an integer, so -2^63 keeps its sign even for floats.
  - name: complex-bfloat16
    kind: builtin-bug
    devices: [cpu]
    torch: [2.14]
    when: [widens-bfloat16]
    builtin: [refuses]
    ported: [returns]
    reason: >-
      This torch promotes bfloat16 and a complex scalar to a dtype for which it has no kernel. The
      port gives complex64, as earlier versions do.
  - name: mixed-devices
    kind: intended-change
    devices: [cuda]
    when: [mixed-devices]
    legacy: [refuses]
    ported: [returns]
    reason: The loop of TH calls runs on one backend. ATen takes each member on its own device.
  - name: half-scalar
    kind: legacy-bug
    devices: [cuda]
    dtypes: [float16]
    when: [extreme-scalar]
    legacy: [refuses]
    ported: [returns]
    reason: THC refuses a scalar beyond half's range.
  - name: half-divisor
    kind: intended-change
    ops: [foreach_div]
    devices: [cuda]
    dtypes: [float16]
    when: [extreme-scalar]
    legacy: [wrong-values]
    ported: [returns]
    reason: THC rounds the divisor to half, which has few digits for a tiny one. The port keeps float.
  - name: half-overflow
    kind: legacy-bug
    ops: [foreach_add, foreach_sub, foreach_addcmul, foreach_addcdiv]
    devices: [cuda]
    dtypes: [float16]
    when: [extreme-values]
    legacy: [wrong-values]
    ported: [returns]
    reason: THC rounds to half after every operation, so an intermediate can overflow.
  - name: half-product
    kind: legacy-bug
    ops: [foreach_addcmul]
    devices: [cuda]
    dtypes: [float16]
    when: [close-values]
    legacy: [wrong-values]
    ported: [returns]
    reason: THC rounds to half after every operation, so an intermediate can overflow.
  - name: half-intermediate
    kind: legacy-bug
    ops: [foreach_addcmul, foreach_addcdiv]
    devices: [cuda]
    dtypes: [float16]
    when: [tiny-values]
    legacy: [wrong-values]
    ported: [returns]
    reason: THC rounds to half after every operation, so an intermediate can leave half's range.
  - name: reciprocal-overflows
    kind: legacy-bug
    ops: [foreach_div]
    devices: [cuda]
    when: [tiny-values, tensor-operand]
    legacy: [wrong-values]
    ported: [returns]
    reason: THC multiplies by a scalar's reciprocal, which overflows for a subnormal one.
  - name: subnormal-reciprocal
    kind: legacy-bug
    ops: [foreach_div]
    devices: [cuda]
    dtypes: [float32, float64]
    when: [extreme-values, tensor-operand]
    legacy: [wrong-values]
    ported: [returns]
    reason: That reciprocal is subnormal for a scalar near the largest float, and so loses digits.
  - name: repeats-race
    kind: builtin-bug
    devices: [cuda]
    when: [repeated-member]
    builtin: [wrong-values]
    ported: [returns]
    intermittent: true
    reason: >-
      ATen's fast route runs all members at once, even if one reads or writes what another writes.
  - name: overlap-unchecked
    kind: builtin-bug
    devices: [cuda]
    when: [partial-overlap]
    builtin: [accepts, wrong-values]
    ported: [raises]
    intermittent: true
    reason: ATen's fast route does not check for an input that overlaps the output in part.
  - name: complex-scalars-corrupt-memory
    kind: builtin-bug
    devices: [cuda]
    dtypes: [complex128]
    when: [long-list]
    builtin: [crash, wrong-values]
    ported: [returns]
    intermittent: true
    reason: >-
      With 800 complex128 tensors and a list of scalars, ATen's kernel faults on a bad address.
  - name: boolean-alpha-unchecked
    kind: intended-change
    ops: [foreach_add, foreach_sub]
    devices: [cuda]
    when: [boolean-alpha]
    builtin: [accepts]
    ported: [raises]
    reason: ATen's fast route takes a bool alpha, which its slow route and the port refuse.
  - name: wide-operand
    kind: intended-change
    ops: [foreach_add, foreach_sub, foreach_mul]
    devices: [cuda]
    when: [extreme-scalar, integers]
    builtin: [refuses, writes-then-refuses]
    ported: [returns]
    reason: >-
      ATen's fast route refuses a scalar that the integer type cannot hold. Its slow route and the
      port let it wrap.
  - name: least-integer-alpha
    kind: intended-change
    ops: [foreach_sub]
    devices: [cuda]
    when: [extreme-scalar, integers]
    builtin: [accepts]
    ported: [raises]
    reason: >-
      ATen's slow route and the port negate alpha, so they refuse the least integer. Its fast route
      subtracts instead.
  - name: wide-value
    kind: intended-change
    ops: [foreach_addcmul]
    devices: [cuda]
    when: [value-does-not-fit, integers]
    builtin: [accepts]
    ported: [raises]
    reason: >-
      ATen's fast route lets a value wrap that the integer type cannot hold. Its slow route and the
      port refuse it.
  - name: cpu-self
    kind: intended-change
    ops: [foreach_add, foreach_mul, foreach_div]
    devices: [cuda]
    when: [cpu-operand, tensor-operand]
    builtin: [refuses]
    ported: [returns]
    reason: >-
      ATen's Tensor overloads want the operand on the first member's device, even if that member is
      a 0-dim CPU tensor.
  - name: complex32-product
    kind: intended-change
    ops: [foreach_addcmul]
    devices: [cuda]
    when: [complex32]
    builtin: [refuses]
    ported: [returns]
    reason: ATen has this complex32 kernel on CPU only. The port is the same on both devices.
  - name: complex32-quotient
    kind: intended-change
    ops: [foreach_div]
    devices: [cuda]
    when: [complex32]
    builtin: [accepts]
    ported: [raises]
    reason: ATen has this complex32 kernel on CUDA only. The port is the same on both devices.
  - name: complex-infinity
    kind: builtin-bug
    ops: [foreach_div]
    devices: [cuda]
    dtypes: [complex64, complex128]
    when: [special-values]
    builtin: [wrong-values]
    ported: [returns]
    reason: ATen's fast route gives NaN for a finite complex number over an infinite one.

benchmarks:
  - name: 500 small tensors
    shape: [4096]
    count: 500
    forms: [in-place, functional]
  - name: 2000 tiny tensors
    shape: [1024]
    count: 2000
    forms: [in-place]
  - name: 64 large tensors
    shape: {cpu: [262144], cuda: [1048576]}
    count: 64
    forms: [in-place, functional]
  - name: 64 large tensors, odd, scalar list
    shape: {cpu: [509, 515], cuda: [1021, 1027]}
    count: 64
    overload: ScalarList
    forms: [in-place]
  - name: mixed dtypes
    shape: [4096]
    count: 500
    dtypes: [float32]
    list_dtypes: [bfloat16, float16, float64]
    forms: [in-place]
  - name: integer division
    ops: [foreach_div]
    shape: [4096]
    count: 500
    dtypes: [int32]
    forms: [functional]
  - name: tiny
    shape: [4, 4]
    count: 3
    dtypes: [float32]
    forms: [functional, in-place]
