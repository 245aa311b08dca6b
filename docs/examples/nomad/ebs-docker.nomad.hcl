# front.nomad.hcl and replicas.nomad.hcl as one Docker job, for the AWS EBS driver. Those two files
# give the reasons for the settings.
#
# NOT RUN: the tests only have Nomad parse this file and csimux accept its flags.
#
#   nomad var put nomad/jobs/ebs/front   cert=@pki/front.crt    key=@pki/front.key    ca=@pki/ca.crt
#   nomad var put nomad/jobs/ebs/replica cert=@pki/exporter.crt key=@pki/exporter.key ca=@pki/ca.crt
#   nomad acl policy apply -namespace default -job ebs -group front ebs-front front.policy.hcl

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

locals {
  tls_flags = [
    "--tls-cert", "/secrets/cert.pem",
    "--tls-key", "/secrets/key.pem",
    "--tls-ca", "/secrets/ca.pem",
  ]
}

job "ebs" {
  type = "system"

  update {
    max_parallel     = 1
    min_healthy_time = "45s"
  }

  group "front" {
    network {
      port "health" { to = 9811 }
    }

    restart {
      delay    = "1s"
      attempts = 30
      interval = "1m"
      mode     = "delay"
    }

    service {
      name     = "ebs-front"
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

    task "csimux" {
      driver       = "docker"
      user         = "0" # Nomad's socket directory and the key belong to root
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
        args = concat(local.tls_flags, [
          "--tls-server-name", "exporter",
          "--backends-file", "/local/backends",
          "--orchestrator", "nomad",
          "--plugin-id", var.plugin_id,
          "--state-dir", "/alloc/data",
          "--max-buffered", "32MiB",
          "--max-calls", "4096",
          "--max-connections", "512",
        ])
      }

      template {
        destination = "local/backends"
        change_mode = "noop"
        data        = <<-EOT
          {{ range nomadService "ebs-exporter" -}}
          tls://{{ .Address }}:{{ .Port }}
          {{ end -}}
        EOT
      }

      dynamic "template" {
        for_each = ["cert", "key", "ca"]
        content {
          destination = "secrets/${template.value}.pem"
          perms       = "0600"
          change_mode = "noop"
          data        = "{{ with nomadVar \"nomad/jobs/ebs/front\" }}{{ .${template.value} }}{{ end }}"
        }
      }

      resources {
        cpu    = 50
        memory = 256
      }
    }
  }

  group "replica" {
    network {
      port "csi" { to = 9810 }
      port "health" { to = 9811 }
      port "watch" { to = 9812 }
    }

    restart {
      delay    = "1s"
      attempts = 30
      interval = "1m"
      mode     = "delay"
    }

    service {
      name     = "ebs-exporter"
      provider = "nomad"
      port     = "csi"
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
        name     = "ebs-driver"
        provider = "nomad"
        port     = "watch"

        check {
          name     = "responds"
          type     = "http"
          path     = "/"
          interval = "2s"
          timeout  = "1s"

          check_restart {
            limit = 5
            grace = "10s"
          }
        }
      }
    }

    task "csimux-watch" {
      driver       = "docker"
      user         = "0"
      kill_timeout = "1s"

      lifecycle {
        hook    = "prestart"
        sidecar = true
      }

      config {
        image = var.csimux_image
        ports = ["watch"]
        args  = ["hook", "watch", "unix:///alloc/csi.sock", ":9812"]
      }

      # If this freezes, it is back before the driver's check has failed often enough.
      service {
        name     = "ebs-watch"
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
      driver       = "docker"
      user         = "0"
      kill_timeout = "30s"

      env {
        CSIMUX_HEALTH_LISTEN = "0.0.0.0:9811"
      }

      config {
        image = var.csimux_image
        ports = ["csi", "health"]
        args = concat(local.tls_flags, [
          "--tls-allow", "front",
          "--listen", "tls://0.0.0.0:9810",
          "--backend", "unix:///alloc/csi.sock",
          "--state-dir", "/alloc/data",
          "--max-buffered", "32MiB",
          "--max-calls", "4096",
          "--max-connections", "512",
        ])
      }

      dynamic "template" {
        for_each = ["cert", "key", "ca"]
        content {
          destination = "secrets/${template.value}.pem"
          perms       = "0600"
          change_mode = "noop"
          data        = "{{ with nomadVar \"nomad/jobs/ebs/replica\" }}{{ .${template.value} }}{{ end }}"
        }
      }

      resources {
        cpu    = 50
        memory = 256
      }
    }
  }
}
