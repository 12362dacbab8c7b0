# From the repository's root:
#   docker build -f deploy/Dockerfile -t ebbmine .
#   docker build -f deploy/Dockerfile -t ebbmine:gpu --target gpu .

FROM python:3.13-slim-bookworm AS build
COPY --from=ghcr.io/astral-sh/uv:0.14 /uv /usr/local/bin/uv
ENV UV_PROJECT_ENVIRONMENT=/opt/ebbmine UV_COMPILE_BYTECODE=1 UV_LINK_MODE=copy UV_PYTHON_DOWNLOADS=never
WORKDIR /source
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-dev --no-install-project --extra registry
COPY . .
RUN uv sync --frozen --no-dev --no-editable --extra registry

FROM build AS build-gpu
RUN uv sync --frozen --no-dev --no-editable --extra registry --extra cuda

FROM python:3.13-slim-bookworm AS runtime
RUN useradd --uid 10001 --create-home --home-dir /var/lib/ebbmine ebbmine
# The state and the compiled kernels share one volume, so that all else can be read-only.
ENV PATH=/opt/ebbmine/bin:$PATH \
    EBBMINE_STATE_DIR=/var/lib/ebbmine/state \
    NUMBA_CACHE_DIR=/var/lib/ebbmine/numba
USER 10001:10001
WORKDIR /var/lib/ebbmine
VOLUME /var/lib/ebbmine
ENTRYPOINT ["ebbmine"]
CMD ["--help"]

# The cuda extra brings CUDA's compiler and runtime. NVIDIA's container toolkit mounts the driver.
FROM runtime AS gpu
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
COPY --from=build-gpu /opt/ebbmine /opt/ebbmine

FROM runtime AS cpu
COPY --from=build /opt/ebbmine /opt/ebbmine
