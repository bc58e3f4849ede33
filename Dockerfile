# One image for the operator, the masters, the chunkservers and the workers.
FROM python:3.13-slim

RUN apt-get update \
    && apt-get install --yes --no-install-recommends etcd-server \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt /var/cache/debconf/*-old \
    && useradd --uid 10001 --user-group --no-create-home --home-dir /tmp kubereduce

ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore PYTHONUNBUFFERED=1
WORKDIR /opt/kubereduce

# The dependencies have a layer of their own, so that a change to our code rebuilds in seconds.
COPY pyproject.toml requirements.lock ./
RUN python -c "import tomllib; project = tomllib.load(open('pyproject.toml', 'rb'))['project']; \
extras = project['optional-dependencies']; \
print(*project['dependencies'], *extras['s3'], *extras['mrjob'], sep='\n')" > requirements.txt \
    && pip install --constraint requirements.lock --requirement requirements.txt \
    && cd "$(python -c 'import site; print(site.getsitepackages()[0])')" \
    && rm -rf kubernetes/aio pyarrow/include pyarrow/tests matplotlib/tests numpy/tests numpy/*/tests

COPY README.md ./
COPY operator operator
COPY services services
RUN pip install --no-deps . && rm -rf operator services

USER 10001:10001
WORKDIR /tmp
CMD ["kubereduce", "--help"]
