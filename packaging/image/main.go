// Command image writes dvsniff's OCI image to standard output, as a tar archive. The same arguments give the same bytes.
package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	binaryPath = "usr/bin/dvsniff"
	stateDir   = "var/lib/dvsniff"
	user       = 65532

	// netRawPermitted is the attribute that setcap cap_net_raw=p writes. A container's user other than root keeps only
	// the capabilities that the file has.
	netRawPermitted = "\x00\x00\x00\x02" + "\x00\x20\x00\x00\x00\x00\x00\x00" + "\x00\x00\x00\x00\x00\x00\x00\x00"

	mediaType = "application/vnd.oci.image."
	indexType = mediaType + "index.v1+json"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(2)
	}
}

func run(args []string) error {
	if len(args) < 3 {
		return errors.New("usage: image VERSION UNIX_TIME ARCH=BINARY [ARCH=BINARY]")
	}
	seconds, err := strconv.ParseInt(args[1], 10, 64)
	if err != nil {
		return err
	}
	l := &layout{version: args[0], created: time.Unix(seconds, 0).UTC(), files: map[string][]byte{}}
	var images []descriptor
	for _, arg := range args[2:] {
		arch, path, _ := strings.Cut(arg, "=")
		binary, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		images = append(images, l.addImage(arch, binary))
	}
	_, err = os.Stdout.Write(l.finish(images))
	return err
}

// The documents of the OCI image specification, as far as they are used.
type (
	descriptor struct {
		MediaType   string            `json:"mediaType"`
		Digest      string            `json:"digest"`
		Size        int               `json:"size"`
		Platform    platform          `json:"platform,omitzero"`
		Annotations map[string]string `json:"annotations,omitempty"`
	}
	platform struct {
		Architecture string `json:"architecture"`
		OS           string `json:"os"`
	}
	index struct {
		SchemaVersion int          `json:"schemaVersion"`
		MediaType     string       `json:"mediaType"`
		Manifests     []descriptor `json:"manifests"`
	}
	manifest struct {
		SchemaVersion int          `json:"schemaVersion"`
		MediaType     string       `json:"mediaType"`
		Config        descriptor   `json:"config"`
		Layers        []descriptor `json:"layers"`
	}
	config struct {
		platform
		Created time.Time `json:"created"`
		Process process   `json:"config"`
		RootFS  rootFS    `json:"rootfs"`
	}
	process struct {
		User, WorkingDir string
		Entrypoint, Env  []string
		Labels           map[string]string
	}
	rootFS struct {
		Type    string   `json:"type"`
		DiffIDs []string `json:"diff_ids"`
	}
)

// layout is the archive's files, by name.
type layout struct {
	version string
	created time.Time
	files   map[string][]byte
}

func (l *layout) addImage(arch string, binary []byte) descriptor {
	linux, root := platform{arch, "linux"}, l.root(binary)
	settings := config{linux, l.created, process{
		User: fmt.Sprintf("%d:%d", user, user), WorkingDir: "/" + stateDir, Entrypoint: []string{"/" + binaryPath}, Env: []string{"PATH=/usr/bin"},
		Labels: map[string]string{"org.opencontainers.image.title": "dvsniff", "org.opencontainers.image.version": l.version},
	}, rootFS{"layers", []string{digest(root)}}}
	const manifestType = mediaType + "manifest.v1+json"
	image := l.addBlob(manifestType, encode(manifest{
		2, manifestType, l.addBlob(mediaType+"config.v1+json", encode(settings)), []descriptor{l.addBlob(mediaType+"layer.v1.tar+gzip", compress(root))},
	}))
	image.Platform = linux
	return image
}

// root has the binary, /tmp for what outgrows memory, and a working folder that the user can write to.
func (l *layout) root(binary []byte) []byte {
	return l.archive([]entry{
		{Header: tar.Header{Name: "tmp/", Mode: 0o1777}},
		{Header: tar.Header{Name: "usr/", Mode: 0o755}},
		{Header: tar.Header{Name: "usr/bin/", Mode: 0o755}},
		{tar.Header{Name: binaryPath, Mode: 0o755, PAXRecords: map[string]string{"SCHILY.xattr.security.capability": netRawPermitted}}, binary},
		{Header: tar.Header{Name: "var/", Mode: 0o755}},
		{Header: tar.Header{Name: "var/lib/", Mode: 0o755}},
		{Header: tar.Header{Name: stateDir + "/", Mode: 0o755, Uid: user, Gid: user}},
	})
}

func (l *layout) addBlob(mediaType string, content []byte) descriptor {
	d := descriptor{MediaType: mediaType, Digest: digest(content), Size: len(content)}
	l.files["blobs/"+strings.Replace(d.Digest, ":", "/", 1)] = content
	return d
}

// finish names one index of all the images, so that tools take them for one image with several platforms.
func (l *layout) finish(images []descriptor) []byte {
	all := l.addBlob(indexType, encode(index{2, indexType, images}))
	all.Annotations = map[string]string{"org.opencontainers.image.ref.name": l.version}
	l.files["index.json"] = encode(index{2, indexType, []descriptor{all}})
	l.files["oci-layout"] = []byte(`{"imageLayoutVersion":"1.0.0"}`)
	entries := []entry{{Header: tar.Header{Name: "blobs/", Mode: 0o755}}, {Header: tar.Header{Name: "blobs/sha256/", Mode: 0o755}}}
	for _, name := range slices.Sorted(maps.Keys(l.files)) {
		entries = append(entries, entry{tar.Header{Name: name, Mode: 0o644}, l.files[name]})
	}
	return l.archive(entries)
}

type entry struct {
	tar.Header
	content []byte
}

func (l *layout) archive(entries []entry) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, e := range entries {
		e.ModTime, e.Size = l.created, int64(len(e.content))
		must(w.WriteHeader(&e.Header))
		_, err := w.Write(e.content)
		must(err)
	}
	must(w.Close())
	return out.Bytes()
}

func compress(content []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, err := w.Write(content)
	must(errors.Join(err, w.Close()))
	return out.Bytes()
}

func encode[T index | manifest | config](document T) []byte {
	text, err := json.Marshal(document)
	must(err)
	return text
}

func digest(content []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(content)) }

// must is for encoding into memory, which only a fault of this program can fail.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
