# A controller job as its owner runs it. It is the baseline, and what csimux is injected into.
variable "plugin_id" { type = string }
variable "driver_command" { type = string }
variable "driver_args" { type = list(string) }

job "NAME" {
  type = "system"

  update {
    max_parallel     = 1
    min_healthy_time = "45s"
  }

  group "controller" {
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

      template {
        destination = "secrets/token.env"
        env         = true
        data        = "TOKEN={{ with nomadVar \"nomad/jobs/NAME\" }}{{ .token }}{{ end }}"
      }

      # Like a real driver, this needs its token, and is told its endpoint.
      config {
        command = "/bin/sh"
        args = concat(["-c", "test -n \"$TOKEN\" && unset CSI_ENDPOINT && exec \"$@\"", "sh", var.driver_command],
        var.driver_args, ["--listen", "${CSI_ENDPOINT}"])
      }
    }
  }
}
