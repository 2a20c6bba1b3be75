package config

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

const provider = "oidc {\nissuer = \"https://login.example.com/\"\nclient_id = \"caphost\"\nclient_secret = \"s3cret\"\n"

func TestSignInSettings(t *testing.T) {
	off := load(t, "")
	equal(t, off.OAuth.Keys || off.OIDC.Issuer != "", false)
	equal(t, load(t, "oauth {}").OAuth, OAuth{true, true, time.Hour})
	equal(t, load(t, "oauth {}", "CAPHOST_SERVER__PUBLIC_URL=HTTPS://Tools.example.com:443/").Server.PublicURL, "https://tools.example.com")

	c := load(t, provider+"scopes = []\n}\nadmin { roles = { admin = [\"platform\"], viewer = [\"Help Desk\"] } }", "CAPHOST_OIDC__CLIENT_SECRET=other\r\n")
	equal(t, c.OAuth.Keys, false)
	equal(t, c.OIDC, OIDC{"https://login.example.com/", "caphost", "other", "", "groups", []string{}, true, 12 * time.Hour, ""})
	equal(t, c.Admin.Roles, Roles{Admin: []string{"platform"}, Viewer: []string{"Help Desk"}})
}

func TestSignInMistakes(t *testing.T) {
	for text, want := range map[string]string{
		"server { listen = \":80\" }\noauth {}":                                        ":2: server.public_url: is needed for oauth",
		"server { public_url = \"http://tools.example.com\" }\noauth {}":               ":1: server.public_url: for oauth, must be an https URL",
		"server { public_url = \"https://example.com/tools\" }\n" + provider + "}":     "server.public_url: for oidc, must be an https URL with no path",
		`oauth { access_lifetime = "2h" }`:                                             `from "5m" to "1h"`,
		`oidc { issuer = "http://login.example.com" }`:                                 "oidc.issuer: expected an https URL",
		`oidc { issuer = "https://a.example/.well-known/openid-configuration" }`:       "without /.well-known/",
		`oidc { issuer = "https://login.example.com" }`:                                "needs oidc.client_secret too",
		`oidc { client_id = "caphost" }`:                                               "needs oidc.issuer too",
		provider + "scopes = [\"email profile\"]\n}":                                   "item 1: expected one scope",
		`admin { roles = { admin = ["platform"] } }`:                                   "admin.roles: needs oidc.issuer too",
		`admin { roles = { viewers = ["support"] } }`:                                  `did you mean "viewer"`,
		"admin {\nlisten = \":81\"\nroles = { admin = [\"a\"] }\n}\n" + provider + "}": "admin.public_url: is needed for admin.roles",
	} {
		if _, err := loadIn(t, t.TempDir(), text); !strings.Contains(fmt.Sprint(err), want) || strings.Contains(fmt.Sprint(err), "s3cret") {
			t.Errorf("%s: want %q, got %v", text, want, err)
		}
	}
}

func TestASignInCanBeRevokedWithoutTheProvidersSecret(t *testing.T) {
	file := write(t, t.TempDir()+"/plugins.hcl", strings.Replace(provider, `"s3cret"`, `env("OIDC_SECRET")`, 1)+"}")
	_, err := LoadForStore(Options{File: file})
	equal(t, err, nil)
}
