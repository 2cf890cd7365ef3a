FROM node:22-slim AS studio
COPY studio /src/studio
RUN cd /src/studio && npm install --no-package-lock && npm run build

FROM python:3.14-slim AS build
COPY . /src
COPY --from=studio /src/edgewise/server/static /src/edgewise/server/static
RUN python -m venv /opt/edgewise && /opt/edgewise/bin/pip install --no-cache-dir /src

FROM python:3.14-slim
COPY --from=build /opt/edgewise /opt/edgewise
RUN useradd --uid 10001 --create-home edgewise
ENV PATH=/opt/edgewise/bin:$PATH PYTHONUNBUFFERED=1
USER 10001
WORKDIR /home/edgewise
CMD ["edgewise", "worker"]
