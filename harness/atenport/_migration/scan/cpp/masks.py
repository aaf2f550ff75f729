"""Masks of uint8, which fail on today's torch. Each is cast where it is used as one."""

import re

from atenport._migration.scan.cpp.file import MEMBER_ACCESS, CppFile

_MASKED = re.compile(r"masked_(?:fill|select|scatter)(?:_|_out)?|TH\w+Tensor_masked[A-Z]\w+")
_BYTES = frozenset({"kByte", "kUInt8", "Byte"})


def cast_masks(file: CppFile) -> None:
    words = file.words
    calls = file.tokens.where(file.matching(_MASKED))
    byte_tensors = set()
    for index in file.tokens.where(_BYTES) if calls else ():
        while words[index] not in ("=", ";", "{", ""):
            index = min(index, file.tokens.partner.get(index, index)) - 1
        if words[index] == "=":
            byte_tensors.add((file.function_at(index), words[index - 1]))
    for index in calls:
        arguments = file.tokens.arguments(index + 1) or []
        position = 0 if words[index - 1] in MEMBER_ACCESS else 1 + words[index].endswith("_out")
        mask = {words[i] for each in arguments[position : position + 1] for i in each}
        function = file.function_at(index)
        is_bytes = mask & _BYTES or any((function, word) in byte_tensors for word in mask)
        if words[index].startswith("TH"):
            file.leave("uint8-mask", index)
        elif is_bytes and not mask & {"kBool", "==", "!=", ">"}:
            if not file.is_postfix(arguments[position]):
                file.leave("uint8-mask", index)
            elif file.mend("uint8-mask", index):
                file.append(arguments[position].stop - 1, ".to(at::kBool)")
