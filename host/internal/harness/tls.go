package harness

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net"
	"time"

	"github.com/caphost/caphost/host/internal/harness/must"
)

// Certify writes a new cert.pem and key.pem for 127.0.0.1, and returns a pool
// that trusts only that certificate.
func (h *Host) Certify() *x509.CertPool {
	h.T.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	must.Succeed(h.T, err)
	template := &x509.Certificate{IPAddresses: []net.IP{{127, 0, 0, 1}}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must.Succeed(h.T, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	must.Succeed(h.T, err)
	certificate, pool := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), x509.NewCertPool()
	h.Write("cert.pem", string(certificate))
	h.Write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	pool.AppendCertsFromPEM(certificate)
	return pool
}
