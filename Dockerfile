FROM python:3.13.7-slim-bookworm AS build
RUN pip install --no-cache-dir uv==0.13.15
WORKDIR /src
COPY pyproject.toml uv.lock README.md ./
COPY surefoot surefoot
RUN UV_PROJECT_ENVIRONMENT=/opt/surefoot uv sync --frozen --no-dev --no-editable --all-extras

FROM python:3.13.7-slim-bookworm
RUN useradd --uid 10001 --create-home surefoot && install -d -o surefoot /data
COPY --from=build /opt/surefoot /opt/surefoot
COPY worker.py /app/
ENV PATH=/opt/surefoot/bin:$PATH SUREFOOT_HOME=/data
USER surefoot
WORKDIR /app
CMD ["python", "worker.py"]
