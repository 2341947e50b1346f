FROM python:3.11-slim

ENV PYTHONUNBUFFERED=1 PIP_NO_CACHE_DIR=1
COPY requirements.txt /source/
RUN pip install --requirement /source/requirements.txt
COPY pyproject.toml README.md LICENSE /source/
COPY app /source/app
COPY migrations /source/migrations
RUN pip install --no-deps /source

# With no FIELDCHECK_DATABASE_URL, the SQLite file is made in /data.
RUN useradd --uid 10001 --create-home fieldcheck && install -d -o fieldcheck /data
USER 10001
WORKDIR /data
VOLUME /data

EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=10s --start-period=60s \
    CMD ["python", "-c", "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8000/health?ready=true')"]
ENTRYPOINT ["fieldcheck"]
CMD ["serve", "--host", "0.0.0.0"]
