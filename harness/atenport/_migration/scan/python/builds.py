"""Old flags, and CUDA that is skipped with no GPU, in scripts that build a torch extension."""

import ast
import re

from atenport._migration.scan.python.file import PythonFile
from atenport._migration.scan.scripts.flags import old_flags, rewrite_architecture_list

FORCED = 'os.getenv("FORCE_CUDA", "0") == "1"'
_PLAIN_STRING = re.compile(r"""[rRuU]?(['"])([^'"\\\r\n]*)\1""")


def rewrite_build_script(file: PythonFile) -> None:
    if "cpp_extension" not in file.text:
        return
    sequences: list[ast.List | ast.Tuple] = [*file.nodes(ast.List), *file.nodes(ast.Tuple)]
    for sequence in sequences:
        _flags_in_sequence(file, sequence)
    for node in file.nodes(ast.Constant):
        if isinstance(node.value, str):
            _flags_in_string(file, node, node.value)
    if file.calls("CUDAExtension", "setup") or "CUDAExtension" in file.imports:
        _force_cuda(file)


def _flags_in_sequence(file: PythonFile, sequence: ast.List | ast.Tuple) -> None:
    """Removes the elements that hold nothing but an old flag, or half of one."""
    items = sequence.elts
    texts = [str(each.value) if isinstance(each, ast.Constant) else None for each in items]
    doomed = []
    for position, text in enumerate(texts):
        following = texts[position + 1] if position + 1 < len(texts) else None
        for spelt, width in ((text, 1), (f"{text} {following}", 2)):
            flag = next(old_flags(spelt), None) if isinstance(spelt, str) else None
            if flag and flag.text == str(spelt).strip():
                elements = items[position : position + width]
                if any(_is_in_parentheses(file, each, sequence) for each in elements):
                    file.leaves(flag.rule, file.start(elements[0]), flag.text)
                elif file.mends(flag.rule, file.start(elements[0]), flag.text):
                    doomed += elements
                break
    if isinstance(sequence, ast.Tuple) and doomed and len(items) - len(doomed) < 2:
        kept = "".join(f"{file.source(item)}," for item in items if item not in doomed)
        file.replace(sequence, f"({kept})")
    else:
        file.remove_items(items, doomed)


def _is_in_parentheses(file: PythonFile, item: ast.expr, sequence: ast.expr) -> bool:
    following = file.skip_space(file.end(item))
    return following < file.end(sequence) - 1 and file.text[following] == ")"


def _flags_in_string(file: PythonFile, node: ast.Constant, text: str) -> None:
    parent = file.parents[node]
    plain = _PLAIN_STRING.fullmatch(file.source(node)) if "-" in text or "." in text else None
    if plain and _sets_architecture_list(parent):
        rewrite_architecture_list(file, file.start(node) + plain.start(2), text)
    if not text.lstrip().startswith(("-", "/")) or isinstance(parent, ast.Expr | ast.Compare):
        return  # Prose, or a test for the flag.
    for flag in old_flags(text):
        is_whole, statement = flag.text == text.strip(), file.parents[parent]
        if is_whole and isinstance(parent, ast.List | ast.Tuple):
            continue
        is_appended = getattr(getattr(parent, "func", None), "attr", "") == "append"
        if is_whole and is_appended and isinstance(statement, ast.Expr):
            if file.mends(flag.rule, file.start(node), flag.text):
                file.remove_statement(statement)
        elif plain and not is_whole and not _has_only_old_flags(text):
            start = file.start(node) + plain.start(2)
            if file.mends(flag.rule, start + flag.start, flag.text):
                file.erase_word(start + flag.start, start + flag.end)
        else:
            file.leaves(flag.rule, file.start(node), flag.text, "it is not in a list of flags")


def _has_only_old_flags(text: str) -> bool:
    return "".join(flag.text for flag in old_flags(text)).replace(" ", "") == text.replace(" ", "")


def _sets_architecture_list(parent: ast.AST) -> bool:
    """As in `os.environ[NAME] = value` and `os.environ.setdefault(NAME, value)`."""
    keys = [getattr(target, "slice", None) for target in getattr(parent, "targets", ())]
    keys += parent.args[:1] if isinstance(parent, ast.Call) else []
    return any(getattr(key, "value", None) == "TORCH_CUDA_ARCH_LIST" for key in keys)


def _force_cuda(file: PythonFile) -> None:
    names = (node.value for node in file.nodes(ast.Constant))
    if any(isinstance(name, str) and "FORCE_CUDA" in name for name in names):
        return
    for call in file.calls("is_available"):
        if file.full_name(call.func) != "torch.cuda.is_available" or not _decides(file, call):
            continue
        if file.mends("forced-cuda", file.start(call), "torch.cuda.is_available()"):
            file.need_module("os")
            is_alone = not isinstance(file.parents[call], ast.BoolOp | ast.UnaryOp | ast.Compare)
            file.edit(file.start(call), file.start(call), "" if is_alone else "(")
            file.edit(file.end(call), file.end(call), f" or {FORCED}{'' if is_alone else ')'}")


def _decides(file: PythonFile, node: ast.AST) -> bool:
    """Whether it is a condition or is kept for one, and is not just printed."""
    while isinstance(parent := file.parents[node], ast.BoolOp | ast.UnaryOp | ast.Compare):
        node = parent
    return isinstance(parent, ast.If | ast.IfExp | ast.Assert | ast.Assign | ast.Return)
