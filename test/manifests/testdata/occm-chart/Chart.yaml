apiVersion: v2
name: openstack-cloud-controller-manager
description: A stand-in for OCCM's chart, with its names, selector and default values. It holds none of its code.
version: 2.36.0
appVersion: v1.36.0
