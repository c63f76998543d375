package main

import (
	"archive/tar"
	"archive/zip"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// modified is the date of every file in an archive, so that the same files give the same archive. Zip has no date before 1980.
var modified = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// entry is a file to put in an archive.
type entry struct {
	name, source string
	mode         fs.FileMode
}

func (p platform) program() string {
	if p.os == "windows" {
		return "interlock.exe"
	}
	return "interlock"
}

func (r release) archiveName(p platform) string {
	if p.os == "windows" {
		return r.fileName(p.os + "_" + p.arch + ".zip")
	}
	return r.fileName(p.os + "_" + p.arch + ".tar.gz")
}

func (r release) writeArchives() error {
	for _, p := range r.platforms {
		entries := []entry{
			{"LICENSE", filepath.Join(r.checkout, "LICENSE"), 0o644},
			{p.program(), filepath.Join(r.programDir(p), p.program()), 0o755},
		}
		format := writeTarGz
		switch p.os {
		case "linux":
			entries = append(entries, entry{"interlock-libvirt", filepath.Join(r.programDir(p), "interlock-libvirt"), 0o755})
		case "windows":
			format = writeZip
		}
		if err := writeArchive(r.path(r.archiveName(p)), format, entries); err != nil {
			return err
		}
	}
	return nil
}

func writeArchive(path string, format func(io.Writer, []entry) error, entries []entry) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(format(file, entries), file.Close())
}

func writeTarGz(w io.Writer, entries []entry) error {
	compressed := gzip.NewWriter(w)
	return errors.Join(writeTar(compressed, entries), compressed.Close())
}

func writeTar(w io.Writer, entries []entry) error {
	archive := tar.NewWriter(w)
	for _, e := range entries {
		content, err := os.ReadFile(e.source)
		if err != nil {
			return err
		}
		if err := archive.WriteHeader(&tar.Header{Name: e.name, Mode: int64(e.mode), Size: int64(len(content)), ModTime: modified}); err != nil {
			return err
		}
		if _, err := archive.Write(content); err != nil {
			return err
		}
	}
	return archive.Close()
}

func writeZip(w io.Writer, entries []entry) error {
	archive := zip.NewWriter(w)
	for _, e := range entries {
		content, err := os.ReadFile(e.source)
		if err != nil {
			return err
		}
		header := &zip.FileHeader{Name: e.name, Method: zip.Deflate, Modified: modified}
		header.SetMode(e.mode)
		file, err := archive.CreateHeader(header)
		if err != nil {
			return err
		}
		if _, err := file.Write(content); err != nil {
			return err
		}
	}
	return archive.Close()
}
