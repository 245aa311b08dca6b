# The baseline: the same replicas with the same settings, each one a controller that Nomad dials.
variable "plugin_id" { type = string }
variable "driver_command" { type = string }
variable "driver_args" { type = list(string) }

job "alone" {
  type = "system"

  update {
    max_parallel     = 1
    min_healthy_time = "45s"
  }

  group "replica" {
    restart {
      delay    = "1s"
      attempts = 30
      interval = "1m"
      mode     = "delay"
    }

    task "driver" {
      driver       = "raw_exec"
      kill_timeout = "30s"

      csi_plugin {
        id   = var.plugin_id
        type = "controller"
      }

      config {
        command = var.driver_command
        args    = var.driver_args
      }
    }
  }
}
