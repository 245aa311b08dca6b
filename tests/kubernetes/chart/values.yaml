version: "1"
socket: /csi
resizer: false
