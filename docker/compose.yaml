# One node, on loopback. From the root:
#
#     docker compose -f docker/compose.yaml up --build --detach --wait
#     docker compose -f docker/compose.yaml exec unspool cat /data/sign-in-link /data/admin-token
name: unspool

services:
  unspool:
    build:
      context: ..
      dockerfile: docker/Dockerfile
    ports:
      - 127.0.0.1:7878:7878
    volumes:
      - data:/data
    restart: unless-stopped
    # It drains for up to 30 s.
    stop_grace_period: 45s
    read_only: true
    tmpfs: [/tmp, /var/tmp]
    cap_drop: [ALL]
    security_opt: [no-new-privileges:true]

volumes:
  data:
