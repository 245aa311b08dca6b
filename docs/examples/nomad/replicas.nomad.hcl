# The real controller plugin, with an exporter beside it. There is no csi_plugin block here: Nomad
# must reach the replicas only through front.nomad.hcl. See docs/nomad.md.

variable "driver_command" {
  description = "The CSI driver's program. It must listen on $CSI_ENDPOINT."
  type        = string
}

variable "driver_args" {
  type    = list(string)
  default = []
}

variable "csimux" {
  description = "Where csimux is installed on the clients."
  default     = "/usr/local/bin/csimux"
}

variable "restart_driver_after" {
  description = "Failed checks, 2 s apart, that end a driver that has been silent for 10 s. 0 never ends it."
  default     = 5
}

job "csimux-replicas" {
  # A drain would stop a service job before the workloads have let go of their volumes.
  # Add a constraint to run on fewer clients; three replicas are plenty.
  type = "system"

  # Time for each front's template to list the new exporter, and for heartbeats to find it live.
  update {
    max_parallel     = 1
    min_healthy_time = "20s"
  }

  group "replica" {
    network {
      port "csi" {}
      port "health" {}
      port "watch" {}
    }

    restart {
      delay    = "1s"
      attempts = 30
      interval = "1m"
      mode     = "delay"
    }

    # No check: each front judges the replicas by its own heartbeat.
    service {
      name     = "csimux-exporter"
      provider = "nomad"
      port     = "csi"
    }

    task "driver" {
      driver       = "raw_exec"
      kill_timeout = "5s" # the exporter has drained by then, and a frozen driver ignores SIGTERM

      # A sidecar stops after the main task, so the exporter's last calls finish first.
      lifecycle {
        hook    = "prestart"
        sidecar = true
      }

      env {
        CSI_ENDPOINT = "unix://${NOMAD_ALLOC_DIR}/csi.sock"
      }

      config {
        command = var.driver_command
        args    = var.driver_args
      }

      # Ends a frozen driver, which proves that it has let go of its calls.
      service {
        name     = "csimux-driver"
        provider = "nomad"
        port     = "watch"

        check {
          name     = "responds"
          type     = "http"
          path     = "/"
          interval = "2s"
          timeout  = "1s"

          check_restart {
            limit = var.restart_driver_after
            grace = "10s"
          }
        }
      }
    }

    # Answers that check, so that a fault of the exporter does not end the driver.
    task "csimux-watch" {
      driver       = "raw_exec"
      kill_timeout = "1s"

      lifecycle {
        hook    = "prestart"
        sidecar = true
      }

      config {
        command = var.csimux
        args    = ["hook", "watch", "unix://${NOMAD_ALLOC_DIR}/csi.sock", "${NOMAD_ADDR_watch}"]
      }

      # If this freezes, it is back before the driver's check has failed often enough.
      service {
        name     = "csimux-watch"
        provider = "nomad"
        port     = "watch"

        check {
          name     = "lives"
          type     = "http"
          path     = "/livez"
          interval = "2s"
          timeout  = "1s"

          check_restart {
            limit = 1
            grace = "10s"
          }
        }
      }

      resources {
        cpu    = 50
        memory = 32
      }
    }

    task "exporter" {
      driver       = "raw_exec"
      kill_timeout = "30s" # longer than --drain-timeout

      # A variable, so that `csimux status` finds it too.
      env {
        CSIMUX_HEALTH_LISTEN = "${NOMAD_ADDR_health}"
      }

      config {
        command = var.csimux
        args = [
          "--listen", "tls://${NOMAD_ADDR_csi}",
          "--backend", "unix://${NOMAD_ALLOC_DIR}/csi.sock",
          "--state-dir", "${NOMAD_ALLOC_DIR}/data", # outlasts the task, so a restart can vouch for its calls
          "--tls-cert", "${NOMAD_SECRETS_DIR}/cert.pem",
          "--tls-key", "${NOMAD_SECRETS_DIR}/key.pem",
          "--tls-ca", "${NOMAD_SECRETS_DIR}/ca.pem",
          "--tls-allow", "front",
          "--max-buffered", "32MiB",
          "--max-calls", "4096",
          "--max-connections", "512", # each front takes one
        ]
      }

      dynamic "template" {
        for_each = ["cert", "key", "ca"]
        content {
          destination = "secrets/${template.value}.pem"
          perms       = "0600"
          change_mode = "noop" # csimux reloads certificates itself
          data        = "{{ with nomadVar \"nomad/jobs/csimux-replicas\" }}{{ .${template.value} }}{{ end }}"
        }
      }

      resources {
        cpu    = 50
        memory = 256 # the three --max flags allow 208 MiB: see docs/reference.md
      }
    }
  }
}
