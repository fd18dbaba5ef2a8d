FROM python:3.15-slim
# A comma-separated list of postgres, s3, stripe and twilio. Empty for the base install.
ARG EXTRAS=all
COPY pyproject.toml constraints.txt README.md LICENSE /build/
COPY src /build/src
RUN pip install --no-cache-dir -c /build/constraints.txt "/build${EXTRAS:+[$EXTRAS]}" \
    && rm -rf /build \
    && useradd --system zagent \
    && install -d -o zagent -m 700 /data
USER zagent
ENV Z_AGENT_DATA_DIR=/data
VOLUME /data
EXPOSE 3004
HEALTHCHECK CMD ["python", "-c", "import urllib.request as u; u.urlopen('http://localhost:3004/healthz')"]
ENTRYPOINT ["zagent"]
CMD ["serve", "--host", "0.0.0.0"]
