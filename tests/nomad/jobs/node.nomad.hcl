# The simulated node plugin. It refuses to mount a volume that the provider has not attached here.
variable "plugin_id" { type = string }
variable "sim" { type = string }
variable "work" { type = string }

job "node" {
  type = "system"

  group "node" {
    task "node" {
      driver = "raw_exec"

      csi_plugin {
        id   = var.plugin_id
        type = "node"
      }

      config {
        command = var.sim
        args = [
          "--cloud", "${var.work}/cloud",
          "--name", "node-plugin",
          "--node-id", "${node.unique.name}",
          "--target-root", "${var.work}/${node.unique.name}/client/csi/node/${var.plugin_id}",
        ]
      }
    }
  }
}
