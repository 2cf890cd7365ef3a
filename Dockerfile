FROM python:3.13-slim AS build
COPY . /src
RUN python -m venv /opt/edgewise && /opt/edgewise/bin/pip install --no-cache-dir /src

FROM python:3.13-slim
COPY --from=build /opt/edgewise /opt/edgewise
RUN useradd --uid 10001 --create-home edgewise
ENV PATH=/opt/edgewise/bin:$PATH PYTHONUNBUFFERED=1
USER 10001
WORKDIR /home/edgewise
CMD ["edgewise", "worker"]
