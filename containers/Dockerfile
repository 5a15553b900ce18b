# One image for the server and the sites. Build it from the repository's root:
#   docker build --file containers/Dockerfile --tag fedcarbon .

FROM python:3.11-slim-bookworm AS build
COPY pyproject.toml constraints.txt README.md LICENSE /source/
COPY fedcarbon /source/fedcarbon
# Set this to the index of PyTorch's CPU builds, which the README names, to do without 2.7 GB of CUDA libraries.
ARG PIP_EXTRA_INDEX_URL
RUN python -m venv /opt/fedcarbon \
    && /opt/fedcarbon/bin/pip install --no-cache-dir --constraint /source/constraints.txt /source

FROM python:3.11-slim-bookworm
# The server needs nginx, and LightGBM needs libgomp1.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends nginx libgomp1 \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /opt/fedcarbon /opt/fedcarbon
# It may run as any user, who need not be in /etc/passwd. It writes only in the kit and in /tmp.
ENV PATH=/opt/fedcarbon/bin:$PATH USER=fedcarbon HOME=/tmp XDG_CACHE_HOME=/kit/state/cache
USER 1000:1000
WORKDIR /kit
EXPOSE 8443
# A warning, such as a site that is away, has the status 1 and leaves the container healthy.
HEALTHCHECK --interval=2m --timeout=1m --start-period=2m CMD ["sh", "-c", "fedcarbon deploy status; test $? -le 1"]
ENTRYPOINT ["fedcarbon"]
CMD ["--help"]
