# A server and three sites on one machine. docs/deployment.md has the steps.
# To spread them over several, give each machine its own service and kit, and publish the server's port.

name: fedcarbon

x-container: &container
  image: fedcarbon
  pull_policy: never
  user: ${KIT_OWNER:-1000:1000}
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local} # which rotates its files

x-service: &service
  <<: *container
  restart: unless-stopped
  stop_grace_period: 30s

x-site: &site
  <<: *service
  command: [deploy, site, data.path=/data/emissions.csv]
  depends_on: [server]

services:
  init:
    <<: *container
    profiles: [setup]
    network_mode: none
    command: [deploy, init, host=server, "sites=[North,South,East]", output=/work/kits]
    volumes: [".:/work"]

  server:
    <<: *service
    command: [deploy, server]
    volumes: ["./kits/server:/kit"]

  # A site's data is mounted as a folder, so that a file that is replaced each month is seen.
  north:
    <<: *site
    volumes: ["./kits/sites/north:/kit", "./data/north:/data:ro"]

  south:
    <<: *site
    volumes: ["./kits/sites/south:/kit", "./data/south:/data:ro"]

  east:
    <<: *site
    volumes: ["./kits/sites/east:/kit", "./data/east:/data:ro"]
