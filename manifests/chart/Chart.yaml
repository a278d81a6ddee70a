apiVersion: v2
name: openstack-ccm
description: The Kubernetes cloud-controller-manager for OpenStack
type: application
# "make dist" replaces both versions with that of the binary.
version: 0.0.0-dev
appVersion: dev
annotations:
  # The default of image.repository, which a template cannot read once a values file has replaced it.
  image-repository: localhost/openstack-cloud-controller-manager
