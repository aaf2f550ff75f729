"""The functions of C's library that C++ overloads, and the types that C converts arguments to."""

_OF_ONE = """acos asin atan cos sin tan acosh asinh atanh cosh sinh tanh exp exp2 expm1 log log10
log1p log2 logb ilogb cbrt fabs sqrt erf erfc lgamma tgamma ceil floor nearbyint rint lrint llrint
round lround llround trunc"""
_OF_TWO = "atan2 hypot pow fmod remainder copysign nextafter fdim fmax fmin"
_WITH_ANOTHER = "frexp ldexp modf scalbn scalbln nexttoward"

# None is for a parameter that is the same in every overload.
PARAMETERS: dict[str, tuple[str | None, ...]] = {
    **dict.fromkeys(_OF_ONE.split(), ("double",)),
    **dict.fromkeys(_OF_TWO.split(), ("double", "double")),
    **dict.fromkeys(_WITH_ANOTHER.split(), ("double", None)),
    "remquo": ("double", "double", None),
    "fma": ("double", "double", "double"),
    "abs": ("int",),
    "div": ("int", "int"),
}
