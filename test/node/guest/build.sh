#!/usr/bin/env bash
# Builds a Debian disk that boots by BIOS, with cloud-init, containerd, a kubelet and kube-proxy.
# Usage, as root: build.sh KUBERNETES_MINOR OUTPUT. It only writes files: none of those programs runs here.
set -euo pipefail
minor=$1 output=$2 here=$(dirname "$(realpath "$0")")
work=$(mktemp -d) root=$work/root
trap 'rm -rf --one-file-system "$work"' EXIT

mmdebstrap --quiet --variant=apt --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/man/*' \
  --include=linux-image-cloud-amd64,systemd-sysv,udev,dbus,zstd,cloud-init,ifupdown,isc-dhcp-client,iproute2,iptables \
  --include=containerd,containernetworking-plugins,busybox-static,restic \
  bookworm "$root"

micromamba create --yes --quiet --prefix "$work/conda" --override-channels --channel conda-forge "kubernetes-node=$minor"
install "$work"/conda/bin/{kubelet,kube-proxy} "$root/usr/local/bin"
cp -r "$here"/files/. "$root"
rm -f "$root"/etc/{hostname,resolv.conf} "$root"/etc/systemd/system/timers.target.wants/*

# image packs the files in $work/layer as an archive for `ctr images import`, under the name $1 and with the entry point $2.
image() {
  local dir
  dir=$(mktemp -d -p "$work")
  tar -C "$work/layer" -cf "$dir/layer.tar" .
  printf '{"os": "linux", "architecture": "amd64", "config": {"Entrypoint": %s, "Env": ["PATH=/bin"]}, "rootfs": {"type": "layers", "diff_ids": ["sha256:%s"]}}' \
    "$2" "$(sha256sum <"$dir/layer.tar" | cut -d' ' -f1)" >"$dir/config.json"
  printf '[{"Config": "config.json", "RepoTags": ["%s"], "Layers": ["layer.tar"]}]' "$1" >"$dir/manifest.json"
  tar -C "$dir" -cf "$root/images/$(basename "${1%:*}").tar" layer.tar config.json manifest.json
}
mkdir -p "$root/images" "$work"/layer/{bin,lib64,lib/x86_64-linux-gnu}
install -d -m 1777 "$work/layer/tmp"
cp "$root/bin/busybox" "$work/layer/bin"
for command in sh sleep cat httpd; do ln -s busybox "$work/layer/bin/$command"; done
image pause:local '["sleep", "inf"]'
image busybox:local '["sh", "-c"]'
# Debian's restic stands in for the image that the example names.
cp "$root/usr/bin/restic" "$work/layer/bin"
cp "$root/lib/x86_64-linux-gnu/libc.so.6" "$work/layer/lib/x86_64-linux-gnu"
cp "$root/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2" "$work/layer/lib64"
image "$(sed -n 's/^ *image: //p' "$here/../../../examples/hooks/backup-job.yaml")" '["restic"]'

# A FAT partition for SYSLINUX and the kernel, since that can be written without mounting it, and then the root.
disk=$work/disk mib=$((1 << 20))
truncate -s 4G "$disk"
printf 'start=1MiB, size=127MiB, type=e, bootable\nstart=128MiB, type=83\n' | sfdisk --quiet "$disk"
dd if=/usr/lib/syslinux/mbr/mbr.bin of="$disk" conv=notrunc status=none
mkfs.vfat -F 16 --offset 2048 -h 2048 "$disk" $((127 << 10)) >/dev/null 2>&1
syslinux --offset "$mib" --install "$disk"
echo 'DEFAULT vmlinuz initrd=initrd root=/dev/vda2 rw console=ttyS0 quiet mitigations=off' >"$work/syslinux.cfg"
mcopy -i "$disk@@$mib" "$work/syslinux.cfg" ::
mcopy -i "$disk@@$mib" "$root"/boot/vmlinuz-* ::vmlinuz
mcopy -i "$disk@@$mib" "$root"/boot/initrd.img-* ::initrd
mkfs.ext4 -q -d "$root" -E offset=$((128 * mib)) "$disk" 3968M
# In two steps, since a move to another file system could be interrupted and leave half a disk.
mv "$disk" "$output.tmp"
mv "$output.tmp" "$output"
