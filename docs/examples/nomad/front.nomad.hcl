# csimux as the controller plugin that Nomad sees. It finds the exporters of replicas.nomad.hcl
# through Nomad's own services, and dials them over mutual TLS. See docs/nomad.md.

variable "plugin_id" {
  description = "The id that the node plugin and the volumes use."
  type        = string
}

variable "csimux" {
  description = "Where csimux is installed on the clients."
  default     = "/usr/local/bin/csimux"
}

variable "repair" {
  description = "off, unfinished, cluster or any: see docs/stuck-volumes.md."
  default     = "unfinished"
}

variable "audit_interval" {
  description = "Two audits in a row free a disk that no job asks for, with repair at cluster or any."
  default     = "5m"
}

job "csimux-front" {
  # A drain stops system jobs last, so a front is still there for the workloads' detaches.
  # Add a constraint to run on fewer clients, but keep two or more.
  type = "system"

  # Nomad skips detaches while it knows of no controller, and can take 40 s to learn of a new one.
  update {
    max_parallel     = 1
    min_healthy_time = "45s"
  }

  group "front" {
    network {
      port "health" {}
    }

    restart {
      delay    = "1s"
      attempts = 30
      interval = "1m"
      mode     = "delay"
    }

    service {
      name     = "csimux-front"
      provider = "nomad"
      port     = "health"

      # An update goes on only while this passes. It fails when the replicas do, which a restart
      # cannot mend, so it has no check_restart.
      check {
        name     = "serves"
        type     = "http"
        path     = "/healthz"
        interval = "5s"
        timeout  = "2s"
      }
    }

    task "csimux" {
      driver       = "raw_exec"
      kill_timeout = "30s" # longer than --drain-timeout

      # Nomad sets CSI_ENDPOINT, which is where csimux listens.
      csi_plugin {
        id             = var.plugin_id
        type           = "controller"
        health_timeout = "5m" # a new front is not ready until it reaches a replica
      }

      # The token for the Task API, through which the fronts share their ledger.
      identity {
        file = true
      }

      # A variable, so that `csimux status` finds it too.
      env {
        CSIMUX_HEALTH_LISTEN = "${NOMAD_ADDR_health}"
      }

      config {
        command = var.csimux
        args = [
          "--backends-file", "${NOMAD_TASK_DIR}/backends",
          "--orchestrator", "nomad", # not auto, which would serve unshared if the policy were missing
          "--plugin-id", var.plugin_id,
          "--repair", var.repair,
          "--audit-interval", var.audit_interval,
          "--state-dir", "${NOMAD_ALLOC_DIR}/data",
          "--tls-cert", "${NOMAD_SECRETS_DIR}/cert.pem",
          "--tls-key", "${NOMAD_SECRETS_DIR}/key.pem",
          "--tls-ca", "${NOMAD_SECRETS_DIR}/ca.pem",
          "--tls-server-name", "exporter",
          "--max-buffered", "32MiB",
          "--max-calls", "4096",
          "--max-connections", "512",
        ]
      }

      # csimux follows these files itself, so no change needs a restart or a signal.
      template {
        destination = "local/backends"
        change_mode = "noop"
        data        = <<-EOT
          {{ range nomadService "csimux-exporter" -}}
          tls://{{ if .Address | contains ":" }}[{{ .Address }}]{{ else }}{{ .Address }}{{ end }}:{{ .Port }}
          {{ end -}}
        EOT
      }

      dynamic "template" {
        for_each = ["cert", "key", "ca"]
        content {
          destination = "secrets/${template.value}.pem"
          perms       = "0600"
          change_mode = "noop"
          data        = "{{ with nomadVar \"nomad/jobs/csimux-front\" }}{{ .${template.value} }}{{ end }}"
        }
      }

      resources {
        cpu    = 50
        memory = 256 # the three --max flags allow 208 MiB: see docs/reference.md
      }
    }
  }
}
