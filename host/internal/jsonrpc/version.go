package jsonrpc

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"strings"
)

const (
	version2026     = "2026-07-28"
	versionLate2025 = "2025-11-25"
	versionMid2025  = "2025-06-18"

	supportedVersions = `["` + version2026 + `","` + versionLate2025 + `","` + versionMid2025 + `"]`

	metaVersion      = "io.modelcontextprotocol/protocolVersion"
	metaCapabilities = "io.modelcontextprotocol/clientCapabilities"
)

// checkVersion applies the rules on _meta and headers, in the order in which
// their errors take precedence, and reports whether req speaks the protocol of 2026.
func (s *Server) checkVersion(req *request, h http.Header) (modern bool, err *Error) {
	version := header(h, "Mcp-Protocol-Version")
	hasMeta := req.version != "" || req.hasCapabilities
	if !hasMeta && (s.Lax || req.method == "initialize") {
		return false, nil
	}
	if hasMeta || version == version2026 {
		if req.version == "" || !req.hasCapabilities {
			return false, badRequest(CodeInvalidParams, "params._meta must hold %q, a string, and %q, an object", metaVersion, metaCapabilities)
		}
		if version != req.version {
			return false, mismatch("MCP-Protocol-Version", req.version)
		}
	}
	switch version {
	case "", versionMid2025, versionLate2025:
		return false, nil
	case version2026:
	default:
		err = badRequest(CodeUnsupportedVersion, "unsupported protocol version; use one of data.supported")
		err.data = append(AppendString([]byte(`{"supported":`+supportedVersions+`,"requested":`), version), '}')
		return false, err
	}
	if header(h, "Mcp-Method") != req.method {
		return false, mismatch("Mcp-Method", req.method)
	}
	if req.method == "tools/call" && header(h, "Mcp-Name") != req.call.Name {
		return false, mismatch("Mcp-Name", req.call.Name)
	}
	return true, nil
}

func mismatch(name, want string) *Error {
	return badRequest(CodeHeaderMismatch, "the %s header must be %.128q, as in the body", name, want)
}

// header returns a header's value, decoded if it is written =?base64?…?=.
func header(h http.Header, name string) string {
	value := h.Get(name)
	if rest, ok := strings.CutPrefix(value, "=?base64?"); ok {
		if encoded, ok := strings.CutSuffix(rest, "?="); ok {
			if decoded, err := base64.StdEncoding.DecodeString(encoded); err == nil {
				return string(decoded)
			}
		}
	}
	return value
}

// negotiate picks the version with which initialize answers.
func (s *Server) negotiate(wanted string) string {
	if s.Lax || wanted == versionMid2025 {
		return cmp.Or(wanted, versionMid2025)
	}
	return versionLate2025
}
