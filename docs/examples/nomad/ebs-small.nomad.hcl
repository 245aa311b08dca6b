# small.nomad.hcl as a Docker job, for the AWS EBS driver. That file gives the reasons for the
# settings, and docs/nomad.md lists what changed from a plain EBS controller job.
#
# NOT RUN: the tests only have Nomad parse this file and csimux accept its flags.

variable "plugin_id" {
  default = "aws-ebs"
}

variable "csimux_image" {
  description = "An image built from ../Containerfile."
  type        = string
}

variable "driver_image" {
  description = "The aws-ebs-csi-driver image that your node plugin runs."
  type        = string
}

job "csimux" {
  type = "system"

  update {
    max_parallel     = 1
    min_healthy_time = "45s"
  }

  group "controller" {
    network {
      port "health" { to = 9811 }
    }

    restart {
      delay    = "1s"
      attempts = 30
      interval = "1m"
      mode     = "delay"
    }

    # It takes its credentials from the instance's IAM role.
    task "driver" {
      driver       = "docker"
      kill_timeout = "5s"

      lifecycle {
        hook    = "prestart"
        sidecar = true
      }

      config {
        image = var.driver_image
        args  = ["controller", "--endpoint=unix:///alloc/csi.sock"]
      }

      service {
        name     = "csimux-driver"
        provider = "nomad"
        port     = "health"

        check {
          name     = "responds"
          type     = "http"
          path     = "/livez/replicas"
          interval = "5s"
          timeout  = "2s"

          check_restart {
            limit = 3
            grace = "30s"
          }
        }
      }
    }

    task "csimux" {
      driver       = "docker"
      user         = "0" # Nomad's socket directory belongs to root
      kill_timeout = "30s"

      csi_plugin {
        id             = var.plugin_id
        type           = "controller"
        mount_dir      = "/csi"
        health_timeout = "5m"
      }

      identity {
        file = true
      }

      env {
        CSIMUX_HEALTH_LISTEN = "0.0.0.0:9811"
      }

      config {
        image = var.csimux_image
        ports = ["health"]
        args = [
          "--backend", "unix:///alloc/csi.sock",
          "--hold-timeout", "2s",
          "--orchestrator", "nomad",
          "--plugin-id", var.plugin_id,
          "--state-dir", "/alloc/data",
          "--max-buffered", "32MiB",
          "--max-calls", "4096",
          "--max-connections", "512",
        ]
      }

      service {
        name     = "csimux"
        provider = "nomad"
        port     = "health"

        check {
          name     = "serves"
          type     = "http"
          path     = "/healthz"
          interval = "5s"
          timeout  = "2s"
        }
      }

      resources {
        cpu    = 50
        memory = 256
      }
    }
  }
}
