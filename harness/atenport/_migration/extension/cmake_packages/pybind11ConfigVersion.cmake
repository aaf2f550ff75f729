# Whatever version a project asks for, it gets the installed one.
set(PACKAGE_VERSION_COMPATIBLE TRUE)
