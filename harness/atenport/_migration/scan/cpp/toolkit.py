"""Device code that compiled only for the architectures that CUDA has dropped."""

from atenport._migration.scan.cpp.declarations import statement_start
from atenport._migration.scan.cpp.file import CppFile

_UNSYNCHRONISED = ("__shfl", "__shfl_up", "__shfl_down", "__shfl_xor", "__ballot", "__any", "__all")
_VERSION_MARKS = ("CUDA", "HIP", "ROCM")


def report_old_device_code(file: CppFile) -> None:
    for index in file.tokens.where(_UNSYNCHRONISED):
        if file.words[index + 1] == "(" and not _depends_on_version(file, index):
            file.leave("warp-intrinsic", index)


def remove_own_atomic(file: CppFile) -> None:
    for function in file.functions if "atomicAdd" in file.tokens.vocabulary else ():
        if (
            file.tokens.reads(function.at, "atomicAdd", "(", "double")
            and file.tokens.enclosing(function.at) is None
            and not _depends_on_version(file, function.at)
            and file.mend("own-atomic", function.at)
        ):
            file.remove(statement_start(file, function.at), function.body.stop)


def _depends_on_version(file: CppFile, index: int) -> bool:
    """Whether an #if, or the #else of any, may already keep it from today's compiler."""
    directives = filter(None, map(file.tokens.directive_at, file.tokens.conditions_at(index)))
    return any(
        each.name.startswith("el")
        or (each.name == "if" and any(m in file.tokens.spelling(each.span) for m in _VERSION_MARKS))
        for each in directives
    )
