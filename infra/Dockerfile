# Build from the repository's root:
#   docker build -f infra/Dockerfile --target cpu --build-arg TORCH_CPU_INDEX=URL -t subground:cpu .
#   docker build -f infra/Dockerfile --target cuda -t subground:cuda .

FROM python:3.11-slim AS base
ENV PIP_NO_CACHE_DIR=1 \
    DO_NOT_TRACK=1 \
    HF_HUB_DISABLE_TELEMETRY=1 \
    PREFECT_SERVER_ANALYTICS_ENABLED=false \
    PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT=false \
    NUMBA_CACHE_DIR=/home/subground/.cache/numba \
    PREFECT_SERVER_UI_STATIC_DIRECTORY=/home/subground/ui
RUN useradd --create-home --uid 10001 subground \
    && install -d -o subground /home/subground/.cache
WORKDIR /home/subground
COPY constraints.txt /opt/constraints.txt

FROM base AS wheel
COPY . /opt/source
RUN pip wheel --no-deps --wheel-dir /opt/wheel /opt/source

FROM base AS cpu
# The address of PyTorch's index of CPU builds. Without it the image works too, but carries CUDA's gigabytes.
ARG TORCH_CPU_INDEX=""
RUN pip install -c /opt/constraints.txt ${TORCH_CPU_INDEX:+--index-url "$TORCH_CPU_INDEX"} torch
COPY --from=wheel /opt/wheel /opt/wheel
RUN pip install -c /opt/constraints.txt /opt/wheel/*.whl prefect-kubernetes
USER 10001
CMD ["subground", "--help"]

# torch's default build brings the CUDA libraries with it, and the container runtime adds the driver.
FROM base AS cuda
ENV NVIDIA_VISIBLE_DEVICES=all \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
# Triton compiles a small launcher when it is first used.
RUN apt-get update \
    && apt-get install -y --no-install-recommends gcc libc6-dev \
    && rm -rf /var/lib/apt/lists/*
RUN pip install -c /opt/constraints.txt torch
COPY --from=wheel /opt/wheel /opt/wheel
RUN pip install -c /opt/constraints.txt /opt/wheel/*.whl
USER 10001
CMD ["subground", "--help"]

# S3 storage for Compose: conda-forge's build of MinIO, which the tests use too.
FROM mambaorg/micromamba:2 AS storage
ENV MINIO_UPDATE=off \
    MINIO_BROWSER=off
RUN micromamba install -y -n base -c conda-forge minio-server \
    && micromamba clean -y --all \
    && mkdir /home/mambauser/data
USER mambauser
CMD ["minio", "server", "/home/mambauser/data", "--address", ":9000"]
