# See docs/containers.md. The docker SDK has no BuildKit, so this keeps to the classic syntax.
ARG BASE_IMAGE=nvidia/cuda:13.0.3-devel-ubuntu24.04

# All that atenport needs, but not atenport: the container runner mounts the sources into this stage.
FROM ${BASE_IMAGE} AS toolchain

RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      ca-certificates g++ python3-dev python3-venv \
 && rm -rf /var/lib/apt/lists/* \
 && python3 -m venv /opt/atenport-env
ENV PATH=/opt/atenport-env/bin:$PATH

# Torch has a layer of its own, so that a change to another package does not download it again.
COPY locks/torch.txt /opt/atenport-env/
RUN pip install --no-cache-dir --require-hashes --only-binary :all: -r /opt/atenport-env/torch.txt
COPY locks/harness.txt /opt/atenport-env/
RUN pip install --no-cache-dir --require-hashes --only-binary :all: -r /opt/atenport-env/harness.txt

# Any user may run the image, and every cache lies under HOME.
RUN install -d -m 1777 /var/lib/atenport \
 && printf '#!/bin/sh\nexec python -P -m atenport "$@"\n' > /usr/local/bin/atenport \
 && chmod 755 /usr/local/bin/atenport
ARG BASE_IMAGE
ENV HOME=/var/lib/atenport \
    USER=atenport \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    _ATENPORT_IMAGE_BASE=${BASE_IMAGE}
ENTRYPOINT []

# With atenport installed, for `docker run` and Apptainer.
FROM toolchain

COPY . /opt/atenport-source
RUN pip install --no-cache-dir --no-index --no-build-isolation /opt/atenport-source \
 && rm -r /opt/atenport-source
ENTRYPOINT ["atenport"]
CMD ["parity"]
