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

job "csimux-replicas" {
  # A drain would stop a service job before the workloads have let go of their volumes.
  # Add a constraint to run on fewer clients; three replicas are plenty.
  type = "system"

  group "replica" {
    network {
      port "csi" {}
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
      kill_timeout = "30s"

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
    }

    task "exporter" {
      driver       = "raw_exec"
      kill_timeout = "30s" # longer than --drain-timeout

      config {
        command = var.csimux
        args = [
          "--listen", "tls://${NOMAD_ADDR_csi}",
          "--backend", "unix://${NOMAD_ALLOC_DIR}/csi.sock",
          "--tls-cert", "${NOMAD_SECRETS_DIR}/cert.pem",
          "--tls-key", "${NOMAD_SECRETS_DIR}/key.pem",
          "--tls-ca", "${NOMAD_SECRETS_DIR}/ca.pem",
          "--tls-allow", "front",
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
        memory = 256 # above --max-buffered
      }
    }
  }
}
