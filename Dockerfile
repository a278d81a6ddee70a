# "make image" builds this. The context is build/image, which holds a static
# binary for each architecture and Mozilla's CA roots, so nothing is pulled.
FROM scratch
ARG TARGETARCH
ARG VERSION
LABEL org.opencontainers.image.title=openstack-cloud-controller-manager \
      org.opencontainers.image.version=$VERSION \
      org.opencontainers.image.licenses=Apache-2.0
COPY common/ /
COPY $TARGETARCH/ /
USER 1001:1001
# No ENTRYPOINT: OCCM's manifests give the binary's path as the first argument.
CMD ["/bin/openstack-cloud-controller-manager"]
