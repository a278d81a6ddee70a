package config

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"

	"gopkg.in/gcfg.v1/types"
)

func (g *global) resolveTLS(r *report) TLS {
	return TLS{
		RootCAs:            g.rootCAs(r),
		Certificates:       g.clientCertificates(r),
		InsecureSkipVerify: g.skipsVerification(r),
	}
}

// skipsVerification reports whether tls-insecure is on. As in OCCM, only the exact
// text "true" counts. Any other spelling has always left verification on, and must
// not turn it off on an upgrade.
func (g *global) skipsVerification(r *report) bool {
	s := g.tlsInsecure
	if s.value == "true" {
		r.warn(s.at, "TLS certificates are not verified, so the credentials can be intercepted; trust the cloud's CA instead")
		return true
	}
	if on, err := types.ParseBool(s.value); s.isSet() && (on || err != nil) {
		r.warnOfTLS(s.at, `certificates are still verified: only the exact text "true" turns tls-insecure on`)
	}
	return false
}

func (g *global) rootCAs(r *report) *x509.CertPool {
	source := g.caContents
	pem := []byte(g.caContents.value)
	if g.caFile.isSet() {
		var ok bool
		source = g.caFile
		pem, ok = readPEM("CA", source, r)
		if !ok {
			return nil
		}
	}
	if len(bytes.TrimSpace(pem)) == 0 {
		if g.caFile.isSet() {
			r.warnOfTLS(source.at, "the CA file is blank, so the system's roots are used")
		}
		return nil
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(pem) {
		r.fail(source.at, "the CA bundle holds no PEM certificate")
	}
	return pool
}

func (g *global) clientCertificates(r *report) []tls.Certificate {
	if !g.certFile.isSet() || !g.keyFile.isSet() {
		if half := g.certFile.or(g.keyFile); half.isSet() {
			r.warnOfLogin(half.at, "no client certificate is sent: it takes both a certificate and a key file")
		}
		return nil
	}
	cert, hasCert := readPEM("client certificate", g.certFile, r)
	key, hasKey := readPEM("client key", g.keyFile, r)
	if !hasCert || !hasKey {
		return nil
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		r.fail(g.certFile.at, "the client certificate and key are unusable: %v", err)
		return nil
	}
	return []tls.Certificate{pair}
}

// readPEM reads the file that a setting names. Its error leaves out the path,
// because people paste the key itself there.
func readPEM(what string, path setting, r *report) ([]byte, bool) {
	pem, err := r.files.read(path.value)
	if err != nil {
		r.fail(path.at, "the %s file named here: %v", what, err)
	}
	return pem, err == nil
}
