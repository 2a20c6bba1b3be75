package upstream

import "crypto/tls"

// Trust has this process accept a test server's certificate. Call it before any request.
func Trust(config *tls.Config) {
	pooled().TLSClientConfig = &tls.Config{RootCAs: config.RootCAs}
	unpooled().TLSClientConfig = &tls.Config{RootCAs: config.RootCAs}
}
