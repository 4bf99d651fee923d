# aeval with bubblewrap, git and Node: for `--sandbox container`, and for CI jobs in place of installing.
ARG BASE=docker.io/library/node:22-bookworm-slim
FROM $BASE

# A checkout that is mounted here may belong to a user whom the image doesn't know.
RUN apt-get update -qq \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        bubblewrap ca-certificates curl git git-lfs jq procps python3-venv unzip >/dev/null \
    && rm -rf /var/lib/apt/lists/* \
    && git config --system safe.directory '*'

# Apart from the source, so that a change to that doesn't fetch the dependencies again.
COPY pyproject.toml /source/
RUN python3 -m venv /opt/aeval \
    && python3 -c 'import sys, tomllib; print(*tomllib.load(sys.stdin.buffer)["project"]["dependencies"], sep="\n")' \
        </source/pyproject.toml >/tmp/requirements.txt \
    && /opt/aeval/bin/pip install -q --no-cache-dir -r /tmp/requirements.txt

COPY . /source
RUN /opt/aeval/bin/pip install -q --no-cache-dir --no-deps /source \
    && ln -s /opt/aeval/bin/aeval /usr/local/bin/aeval
ENV AEVAL_IN_CONTAINER=1
