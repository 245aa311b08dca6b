id        = "NAME"
name      = "NAME"
type      = "csi"
plugin_id = "sim"

capability {
  access_mode     = "single-node-writer"
  attachment_mode = "file-system"
}
