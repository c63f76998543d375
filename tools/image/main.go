// Command image writes the operator's image for one architecture, as an archive that docker, podman, crane and kind can load.
package main

import (
	"flag"
	"fmt"
	"os"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"interlock.dev/interlock/tools/image/operator"
)

func main() {
	binary := flag.String("binary", "", "the program, built for Linux without cgo")
	arch := flag.String("arch", "amd64", "its GOARCH")
	tag := flag.String("tag", "", "the image's name and tag")
	out := flag.String("out", "", "the archive to write")
	flag.Parse()
	if err := pack(*binary, *arch, *tag, *out); err != nil {
		fmt.Fprintln(os.Stderr, "packing the image:", err)
		os.Exit(1)
	}
}

func pack(binary, arch, tag, out string) error {
	reference, err := name.NewTag(tag)
	if err != nil {
		return err
	}
	image, err := operator.Image(binary, arch)
	if err != nil {
		return err
	}
	return tarball.WriteToFile(out, reference, image)
}
