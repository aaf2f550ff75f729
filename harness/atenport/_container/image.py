"""Finds or builds the image. Its tag is a hash of the Dockerfile, the locks and the base."""

import hashlib
import io
import os
import re
import tarfile
from collections import deque
from collections.abc import Callable
from typing import Any

from docker.errors import NotFound
from docker.utils import parse_repository_tag

from atenport._base.errors import SetupError
from atenport._base.files import cache_folder
from atenport._container.engine import Engine, explained
from atenport._container.layout import DEFAULT_BASE, INPUTS, STAGE
from atenport._report.model import Container

_LOG_LINES = 8
_COLOUR = re.compile(r"\x1b\[\d*m")
_MILESTONES = ("Step ", "STEP ", "Collecting ", "Installing collected")

Tell = Callable[[str], None]


def base_name(recorded: Container | None) -> str:
    """A result file may pin the default base's digest, but cannot name another image to run."""
    if named := os.environ.get("ATENPORT_BASE_IMAGE"):
        return named
    pinned = (recorded and recorded.base_digest) or ""
    repository = parse_repository_tag(DEFAULT_BASE)[0]
    return pinned if re.fullmatch(rf"{repository}@sha256:[0-9a-f]{{64}}", pinned) else DEFAULT_BASE


def image_tag(base_id: str) -> str:
    parts = [base_id.encode(), *(path.read_bytes() for path in INPUTS.values())]
    digest = hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts))
    return f"atenport:{digest.hexdigest()[:16]}"


def is_built(engine: Engine, base: str) -> bool:
    with explained(f"look up the base image {base}"):
        found = _inspect(engine, base)
        return bool(found and _inspect(engine, image_tag(found["Id"])))


def prepare_image(engine: Engine, base: str, tell: Tell) -> Container:
    with explained(f"look up the base image {base}"):
        found = _inspect(engine, base)
    found = found or _pull(engine, base, tell)
    tag = image_tag(found["Id"])
    with explained("build the image"):
        image = _inspect(engine, tag) or _build(engine, base, tag, tell)
    # An image that was never in a registry has no digest to pull it by, only its ID.
    digests = sorted(found.get("RepoDigests") or ())
    repository = parse_repository_tag(base)[0]
    own = [digest for digest in digests if digest.partition("@")[0] == repository]
    return Container(
        base=base,
        base_digest=[*own, *digests, found["Id"]][0],
        image=tag,
        image_digest=image["Id"],
        engine=engine.name,
    )


def _inspect(engine: Engine, name: str) -> dict[str, Any] | None:
    try:
        return dict(engine.api.inspect_image(name))
    except NotFound:
        return None


def _pull(engine: Engine, base: str, tell: Tell) -> dict[str, Any]:
    tell(f"Pulling {base}")
    try:
        with explained(f"pull the base image {base}"):
            for event in engine.api.pull(base, stream=True, decode=True):
                if "error" in event:  # The SDK raises only for what fails before the download.
                    raise SetupError(
                        f"The engine cannot pull the base image {base}: {event['error']}"
                    )
                if event.get("status") in ("Download complete", "Pull complete"):
                    tell(f"  layer {event.get('id')}: {event['status'].lower()}")
            return dict(engine.api.inspect_image(base))
    except SetupError as error:
        raise SetupError(
            f"{error}\nCheck the network and `docker login`, or set ATENPORT_BASE_IMAGE to "
            "another CUDA 13 devel image."
        ) from None


def _build(engine: Engine, base: str, tag: str, tell: Tell) -> dict[str, Any]:
    tell(f"Building the image {tag} on {base}. This is done once, and takes minutes.")
    events = engine.api.build(
        fileobj=_context(),
        custom_context=True,
        tag=tag,
        target=STAGE,
        buildargs={"BASE_IMAGE": base},
        network_mode=os.environ.get("ATENPORT_BUILD_NETWORK") or None,
        rm=True,
        forcerm=True,
        decode=True,
    )
    log = cache_folder("images") / f"{tag.partition(':')[2]}.log"
    step, last_lines = "its start", deque[str](maxlen=_LOG_LINES)
    with log.open("w", buffering=1, errors="replace") as file:
        for event in events:
            text = _COLOUR.sub("", event.get("stream") or event.get("error") or "")
            file.write(text)
            if "error" in event:  # The SDK does not raise.
                shown = "\n".join(f"  {line[:200]}" for line in last_lines or [text])
                raise SetupError(
                    f"The image does not build. It failed at {step}\n{shown}\n"
                    f"The whole output is in {log}. A base must be Debian or Ubuntu, with Python "
                    "3.11 or newer. If the build has no network, set ATENPORT_BUILD_NETWORK=host."
                )
            for line in filter(None, map(str.strip, text.splitlines())):
                if line.startswith(_MILESTONES):
                    tell(f"  {line.partition(' (from ')[0][:100]}")
                if line.lower().startswith("step "):
                    step = line[:100]
                    last_lines.clear()
                elif not line.startswith(("--->", "Removing intermediate")):
                    last_lines.append(line)
    return dict(engine.api.inspect_image(tag))


def _context() -> io.BytesIO:
    """Only the inputs, with fixed modes and times, so that any checkout shares the layers."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, path in INPUTS.items():
            entry, data = tarfile.TarInfo(name), path.read_bytes()
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    buffer.seek(0)
    return buffer
