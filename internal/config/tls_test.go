package config

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/util/cert"
)

func TestVerificationIsNeverWeakerThanInOCCM(t *testing.T) {
	isolate(t)
	for value, want := range map[string]struct{ isSkipped, hasHint bool }{
		"true": {true, false}, `"true"`: {true, false},
		"True": {false, true}, "yes": {false, true}, "1": {false, true}, "junk": {false, true},
		"false": {}, "": {},
	} {
		got := mustLoad(t, minimal+"tls-insecure="+value).Cloud.TLS
		assert.Equal(t, want.isSkipped, got.InsecureSkipVerify, value)
		assert.Equal(t, want.hasHint, len(got.Hints) > 0, value)
	}
}

func TestVerifyFalse(t *testing.T) {
	isolate(t)
	content := cloudsYAML("a") + "    verify: False\n"
	alone := mustLoad(t, content)
	assert.True(t, alone.Cloud.TLS.InsecureSkipVerify)
	assert.Contains(t, joined(alone.Warnings), "cloud.conf:11: TLS certificates are not verified")

	write(t, "clouds.yaml", content)
	beside := mustLoad(t, "[Global]\nuse-clouds=true").Cloud.TLS
	assert.False(t, beside.InsecureSkipVerify)
	require.Len(t, beside.Hints, 1)
	assert.Contains(t, beside.Hints[0], `clouds.yaml:11: certificates are still verified: "verify: false" is not read`)
}

func TestCertificateFiles(t *testing.T) {
	isolate(t)
	certPEM, keyPEM, err := cert.GenerateSelfSignedCertKey("example.com", nil, nil)
	require.NoError(t, err)
	want, err := cert.NewPoolFromBytes(certPEM)
	require.NoError(t, err)
	write(t, "cert.pem", string(certPEM))
	write(t, "key.pem", string(keyPEM))

	assert.True(t, want.Equal(mustLoad(t, minimal+"ca-file=cert.pem").Cloud.TLS.RootCAs), "the bundle replaces the system's roots")
	assert.True(t, want.Equal(mustLoad(t, minimal+"cafilecontents="+strconv.Quote(string(certPEM))).Cloud.TLS.RootCAs))
	for name, variant := range savedDifferently(t, string(certPEM)) {
		assert.True(t, want.Equal(mustLoad(t, minimal+"ca-file="+write(t, "variant.pem", variant)).Cloud.TLS.RootCAs), name)
	}

	blank := mustLoad(t, minimal+"ca-file="+write(t, "blank.pem", " \n")).Cloud.TLS
	assert.Nil(t, blank.RootCAs)
	assert.False(t, blank.InsecureSkipVerify)
	assert.Len(t, blank.Hints, 1)

	assert.Len(t, mustLoad(t, minimal+"cert-file=cert.pem\nkey-file=key.pem").Cloud.TLS.Certificates, 1)
	assert.Contains(t, joined(mustLoad(t, minimal+"cert-file=cert.pem").Warnings), "no client certificate is sent")

	assert.Contains(t, mustFail(t, minimal+"ca-file=key.pem").Error(), "cloud.conf:6: the CA bundle holds no PEM certificate")
	assert.Contains(t, mustFail(t, minimal+"ca-file=missing.pem").Error(), "cloud.conf:6: the CA file named here: cannot read the file: no such file")
	assert.Contains(t, mustFail(t, minimal+"cert-file=key.pem\nkey-file=cert.pem").Error(), "certificate and key are unusable")
}
