# .ci/package runs nfpm on this, in a folder that holds the package's files under usr/.
name: dvsniff
version: ${VERSION}
arch: ${ARCH}
section: net
priority: optional
maintainer: dvsniff project <maintainer@dvsniff.invalid>
description: |-
  Checker and sensor for the Diverge Provider Protocol
  dvsniff reads packet captures or a live interface, and says who broke which
  rule in which packet, and what is stuck. It comes with a systemd unit, which
  is not enabled, alert rules for Prometheus, a dashboard for Grafana and a
  plugin for Wireshark.
suggests: [wireshark]
contents:
  - {src: usr, dst: /usr, type: tree}
scripts:
  postinstall: postinst
  preremove: prerm
  postremove: postrm
deb:
  compression: gzip
