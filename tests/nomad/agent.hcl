# What every test agent has in common. agents.py adds each one's name, directory, ports and role.
bind_addr = "127.0.0.1"

# Nothing may try to leave the machine: no update check, no Consul, no cloud metadata.
disable_update_check = true

consul {
  server_auto_join = false
  client_auto_join = false
  auto_advertise   = false
}

client {
  options = {
    "fingerprint.denylist" = "consul,vault,env_aws,env_azure,env_digitalocean,env_gce"
    "driver.allowlist"     = "exec,raw_exec"
  }

  network_interface       = "lo"
  cpu_total_compute       = 8000
  memory_total_mb         = 8000
  gc_disk_usage_threshold = 100
}

plugin "raw_exec" {
  config {
    enabled = true
  }
}
