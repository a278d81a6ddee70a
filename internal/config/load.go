package config

import (
	"bytes"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
)

func load(path string, chosen selection, r *report) *Config {
	text, err := r.files.read(path)
	if err != nil {
		r.fail(Position{File: path}, "%v", err)
		return nil
	}
	s := newSettings(path)
	switch {
	case len(bytes.TrimSpace(text)) == 0:
		r.fail(s.whole(), "the file is empty; it needs auth-url and credentials, since OS_* variables are not read")
		return nil
	case isCloudsYAML(text):
		s.cloudsYAML = text
		s.defaultEntry = os.Getenv("OS_CLOUD")
	case endsLinesWithCR(text):
		r.fail(s.whole(), "the lines end in a bare CR; save the file with LF or CRLF")
		return nil
	default:
		s.readCloudConf(text, r)
	}
	return resolveClouds(s, chosen, r)
}

// resolveCloud returns what all the regions of a login share.
func (s *settings) resolveCloud(r *report) Cloud {
	isWhole := len(r.errors) == 0
	cloud := Cloud{
		AuthURL:        s.authURL(r),
		Region:         s.global.region.value,
		EndpointType:   s.endpointType(r),
		RequestTimeout: s.requestTimeout,
		TLS:            s.global.resolveTLS(r),
	}
	if cloud.RequestTimeout <= 0 {
		cloud.RequestTimeout = defaultRequestTimeout
	}
	// After an unreadable line, a key that seems to be missing may not be.
	if isWhole {
		if !s.global.authURL.isSet() {
			r.fail(s.whole(), "auth-url is missing from [Global] (auth_url in a clouds.yaml); OS_* variables are not read")
		}
		cloud.Credentials = s.resolveCredentials(r)
		checkAuthType(s.authType, cloud.Credentials.Method, r)
	}
	cloud.Credentials.Hints = firstFew(r.loginHints)
	cloud.TLS.Hints = firstFew(r.tlsHints)
	return cloud
}

func (s *settings) resolve(cloud Cloud, r *report) *Config {
	return &Config{
		Cloud:                  cloud,
		Networking:             s.resolveNetworking(r),
		Labels:                 s.labels,
		Nodes:                  s.nodes,
		LoadBalancer:           s.resolveLoadBalancer(r),
		LoadBalancerClasses:    s.classes,
		LoadBalancerNamespaces: s.namespaces,
		Route:                  s.route,
	}
}

func (s *settings) whole() Position { return Position{File: s.file} }

func (s *settings) authURL(r *report) string {
	raw := s.global.authURL
	if !raw.isSet() {
		return ""
	}
	u, err := url.Parse(raw.value)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		r.fail(raw.at, "auth-url must be a URL such as https://keystone.example.com:5000/v3, in double quotes or none")
	}
	return raw.value
}

func (s *settings) endpointType(r *report) string {
	raw := s.global.endpointType
	if !raw.isSet() {
		return "public"
	}
	kind := strings.TrimSuffix(strings.ToLower(raw.value), "url")
	if !slices.Contains([]string{"public", "internal", "admin"}, kind) {
		r.fail(raw.at, "the endpoint type must be public, internal or admin")
	}
	return kind
}

func (s *settings) resolveNetworking(r *report) Networking {
	n := s.networking
	for i, item := range strings.Fields(strings.ReplaceAll(s.sortOrder.value, ",", " ")) {
		prefix, err := netip.ParsePrefix(item)
		if err != nil {
			r.warn(s.sortOrder.at, "item %d of address-sort-order is not a CIDR and is skipped", i+1)
			continue
		}
		n.SortOrder = append(n.SortOrder, prefix.Masked())
	}
	return n
}

func (s *settings) resolveLoadBalancer(r *report) LoadBalancer {
	lb := s.loadBalancer
	if s.lbVersion.isSet() && s.lbVersion.value != "v2" {
		r.warn(s.lbVersion.at, "lb-version can only be v2, so load balancers are off")
		lb.Enabled = false
	}
	return lb
}
