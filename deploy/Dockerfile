# Build from the repository's root: docker build -f deploy/Dockerfile -t placerd .
# Any other base should also be built with profile-guided optimisation.
ARG PYTHON_IMAGE=python:3.14-slim

FROM ${PYTHON_IMAGE} AS build
WORKDIR /src
COPY pyproject.toml README.md .ci/pins.txt ./
COPY consumers consumers
COPY daemon daemon
RUN python -m venv /opt/placerd \
    && /opt/placerd/bin/pip install --no-cache-dir --only-binary :all: --constraint pins.txt '.[otel]'

FROM ${PYTHON_IMAGE}
COPY --from=build /opt/placerd /opt/placerd
ENV PATH=/opt/placerd/bin:$PATH \
    PLACERD_HTTP=0.0.0.0:9464 \
    PLACERD_ALERTS_HTTP=0.0.0.0:9465
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
EXPOSE 9464 9465
ENTRYPOINT ["placerd"]
CMD ["run"]
