# The server, PostgreSQL, S3 storage and workers on one machine. See docs/operations.md.
name: subground

x-client: &client
  PREFECT_API_URL: http://server:4200/api
  PREFECT_API_AUTH_STRING: admin:${PREFECT_PASSWORD:?Set PREFECT_PASSWORD in infra/.env}
  AWS_ENDPOINT_URL: http://storage:9000
  AWS_ACCESS_KEY_ID: subground
  AWS_SECRET_ACCESS_KEY: ${S3_PASSWORD:?Set S3_PASSWORD in infra/.env}
  AWS_DEFAULT_REGION: us-east-1
  OPENAI_API_KEY:
  OPENAI_BASE_URL:
  VLLM_API_KEY:
  VLLM_BASE_URL:
  HF_TOKEN:

x-build: &build
  context: ..
  dockerfile: infra/Dockerfile
  target: cpu
  args:
    TORCH_CPU_INDEX: ${TORCH_CPU_INDEX:-}

x-worker: &worker
  build: *build
  environment: *client
  init: true
  restart: unless-stopped
  volumes:
    - models:/home/subground/.cache
  depends_on:
    deploy:
      condition: service_completed_successfully

services:
  database:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: prefect
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in infra/.env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, prefect]
      interval: 2s
      retries: 60

  storage:
    build:
      context: ..
      dockerfile: infra/Dockerfile
      target: storage
    restart: unless-stopped
    environment:
      MINIO_ROOT_USER: subground
      MINIO_ROOT_PASSWORD: ${S3_PASSWORD:?Set S3_PASSWORD in infra/.env}
    ports:
      - 127.0.0.1:9000:9000
    volumes:
      - storage:/home/mambauser/data

  server:
    build: *build
    command: [prefect, server, start, --host, 0.0.0.0]
    restart: unless-stopped
    environment:
      PREFECT_SERVER_API_AUTH_STRING: admin:${PREFECT_PASSWORD:?Set PREFECT_PASSWORD in infra/.env}
      PREFECT_SERVER_CORS_ALLOWED_ORIGINS: http://127.0.0.1:4200
      PREFECT_SERVER_UI_API_URL: /api
      PREFECT_SERVER_DATABASE_DRIVER: postgresql+asyncpg
      PREFECT_SERVER_DATABASE_HOST: database
      PREFECT_SERVER_DATABASE_NAME: prefect
      PREFECT_SERVER_DATABASE_USER: prefect
      PREFECT_SERVER_DATABASE_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in infra/.env}
    ports:
      - 127.0.0.1:4200:4200
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:4200/api/health')"]
      interval: 3s
      retries: 60
    depends_on:
      database:
        condition: service_healthy

  deploy:
    build: *build
    environment: *client
    restart: on-failure:5
    command:
      - sh
      - -ec
      - |
        python -c "import subground, s3fs; s3fs.S3FileSystem().makedirs('subground', exist_ok=True)"
        subground deploy --store s3://subground/store --watch s3://subground/dumps --profile "$$0"
      - ${SUBGROUND_PROFILE:-local}
    depends_on:
      server:
        condition: service_healthy
      storage:
        condition: service_started

  flows-worker:
    <<: *worker
    command: [subground, worker, flows]

  cpu-worker:
    <<: *worker
    command: [subground, worker, cpu]

  # Serves the GPU pool on the CPU. compose.cuda.yaml gives it a GPU.
  gpu-worker:
    <<: *worker
    command: [subground, worker, gpu]

volumes:
  database:
  storage:
  models:
