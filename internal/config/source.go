package config

import (
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
)

// Load reads a cloud.conf or a clouds.yaml, and the files that it refers to.
// cloudNames are the values of --cloud-name. A failure is an *Error.
func Load(path string, cloudNames ...string) (*Config, error) {
	return NewSource(path, cloudNames...).Load()
}

// Source is a configuration that can be loaded again when its files change.
type Source struct {
	path   string
	chosen selection
	files  digests
}

// NewSource returns the Source of a cloud.conf or a clouds.yaml.
func NewSource(path string, cloudNames ...string) *Source {
	s := &Source{path: path}
	// To the Cinder CSI driver, the empty name is the plain [Global].
	for _, name := range cloudNames {
		if name != "" && !slices.Contains(s.chosen.names, name) {
			s.chosen.names = append(s.chosen.names, name)
		}
	}
	return s
}

// Load reads the configuration, and remembers the files that it read for HasChanged.
func (s *Source) Load() (*Config, error) {
	r := &report{files: digests{}}
	cfg := load(s.path, s.chosen, r)
	s.files = r.files
	if len(r.errors) > 0 {
		return nil, &Error{Problems: inFileOrder(r.errors), Warnings: inFileOrder(r.warnings)}
	}
	cfg.Warnings = inFileOrder(r.warnings)
	cfg.UnknownKeys = r.unknownKeys
	if len(s.chosen.earlier) == 0 {
		s.chosen.defaultRegion = cfg.Cloud.Region
	}
	for _, cloud := range cfg.All() {
		if !slices.Contains(s.chosen.earlier, cloud.Cloud.Name) {
			s.chosen.earlier = append(s.chosen.earlier, cloud.Cloud.Name)
		}
	}
	return cfg, nil
}

// HasChanged reports whether any file that the last Load read, or tried to, is
// now different. It goes by content, which no way of replacing a file can hide.
func (s *Source) HasChanged() bool {
	for path, digest := range s.files {
		if digestOf(readText(path)) != digest {
			return true
		}
	}
	return false
}

// digests are those of the files that were read, by path.
type digests map[string][sha256.Size]byte

func (d digests) read(path string) ([]byte, error) {
	text, err := readText(path)
	// A pipe can be read only once.
	if info, statErr := os.Stat(path); statErr != nil || info.Mode()&os.ModeNamedPipe == 0 { //nolint:gosec // The operator names the files.
		d[path] = digestOf(text, err)
	}
	return text, err
}

func digestOf(text []byte, err error) [sha256.Size]byte {
	return sha256.Sum256(fmt.Append(text[:len(text):len(text)], err))
}
