# The simulated node plugin. It refuses to mount a volume that the provider has not attached here.
variable "plugin_id" { type = string }
variable "sim" { type = string }
variable "work" { type = string }
variable "like" { type = list(string) }
variable "type" { default = "node" }

job "node" {
  type = "system"

  update {
    max_parallel     = 1
    min_healthy_time = "15s"
  }

  group "node" {
    task "node" {
      driver = "raw_exec"

      csi_plugin {
        id   = var.plugin_id
        type = var.type
      }

      config {
        command = var.sim
        args = concat(var.like, [
          "--cloud", "${var.work}/cloud",
          "--journal", "${var.work}/provider.log",
          "--name", "node-plugin",
          "--node-id", "${node.unique.name}",
          "--target-root", "${var.work}/${node.unique.name}/client/csi/${var.type}/${var.plugin_id}",
        ])
      }
    }
  }
}
