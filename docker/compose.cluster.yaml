# Two nodes that share PostgreSQL and an S3 bucket, behind a proxy that does TLS. It takes
# DATABASE_PASSWORD, S3_SECRET_KEY and perhaps PUBLIC_HOST from docker/.env: see docs/install.md.
name: unspool-cluster

x-image: &image
  build:
    context: ..
    dockerfile: docker/Dockerfile
  read_only: true
  tmpfs: [/tmp, /var/tmp]
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]

x-s3-credentials: &s3-credentials
  AWS_ACCESS_KEY_ID: unspool
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?put it in docker/.env, as docs/install.md shows}

x-node: &node
  <<: *image
  environment:
    <<: *s3-credentials
    AWS_REGION: us-east-1
    PGPASSWORD: ${DATABASE_PASSWORD:?put it in docker/.env, as docs/install.md shows}
    UNSPOOL_DATABASE: postgresql://unspool@postgres/unspool
    UNSPOOL_BLOBS: s3://unspool/blobs
    UNSPOOL_S3_ENDPOINT: http://s3:8333
    UNSPOOL_PUBLIC_URL: https://${PUBLIC_HOST:-localhost}
  networks: [front, storage]
  restart: unless-stopped
  # It drains for up to 30 s.
  stop_grace_period: 45s

services:
  node1:
    <<: *node
    volumes:
      - node1:/data
    depends_on:
      postgres: { condition: service_healthy }
      bucket: { condition: service_completed_successfully }

  # It starts second, so that the admin token is in the first node's folder.
  node2:
    <<: *node
    volumes:
      - node2:/data
    depends_on:
      node1: { condition: service_healthy }

  postgres:
    image: postgres:15
    environment:
      POSTGRES_USER: unspool
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?put it in docker/.env, as docs/install.md shows}
    volumes:
      - postgres:/var/lib/postgresql/data
    networks: [storage]
    restart: unless-stopped
    healthcheck:
      # Over TCP, which it does not listen on while it is making the database.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=unspool]
      interval: 5s
      start_period: 1m

  s3:
    image: chrislusf/seaweedfs:4.18
    # The master, volumes and filer ask for no credentials, and so stay on the container's loopback.
    command:
      - server
      - -dir=/data
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -master.telemetry=false
      - -master.volumePreallocate=false
      - -master.volumeSizeLimitMB=1024
      - -volume.max=0
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port.iceberg=0
    environment: *s3-credentials
    volumes:
      - s3:/data
    networks: [storage]
    restart: unless-stopped
    stop_grace_period: 45s

  # Making a bucket fails if it is there already, so only the second request decides.
  bucket:
    <<: *image
    entrypoint: [curl]
    command: >-
      --silent --show-error --retry 60 --retry-delay 1 --retry-connrefused
      --aws-sigv4 aws:amz:us-east-1:s3 --user 'unspool:${S3_SECRET_KEY}'
      --header 'x-amz-content-sha256: UNSIGNED-PAYLOAD' --request PUT http://s3:8333/unspool
      --next --fail
      --aws-sigv4 aws:amz:us-east-1:s3 --user 'unspool:${S3_SECRET_KEY}'
      --header 'x-amz-content-sha256: UNSIGNED-PAYLOAD' --head http://s3:8333/unspool
    healthcheck: { disable: true }
    networks: [storage]
    depends_on: [s3]

  proxy:
    # Not 2.6, which loses the body of a request that it passes on to a second node.
    image: caddy:2.11.2
    environment:
      PUBLIC_HOST: ${PUBLIC_HOST:-localhost}
      NODES: node1:7878 node2:7878
    ports:
      - 80:80
      - 443:443
    volumes:
      - ./Caddyfile:/etc/caddy/Caddyfile:ro
      - certificates:/data
    networks: [front]
    restart: unless-stopped
    depends_on: [node1, node2]

networks:
  front:
  storage: { internal: true }

volumes:
  node1:
  node2:
  postgres:
  s3:
  certificates:
