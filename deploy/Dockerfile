# From the repository's root: docker build -f deploy/Dockerfile -t rootstock:0.1.0 .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN make image-root

FROM scratch
COPY --from=build /src/target/image-root /
USER 65532:65532
ENV PATH=/usr/local/bin
# Gardener's first container runs ./machine-controller-manager, and its second passes flags alone.
WORKDIR /
EXPOSE 10258 10259
ENTRYPOINT ["/usr/local/bin/rootstock"]
