package openapi

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"runtime/debug"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/openapi"
	"github.com/caphost/caphost/sdk/upstream"
)

const (
	maxDocument  = 32 << 20
	fetchTimeout = 15 * time.Second
	refreshEvery = time.Hour
)

func refresh(ctx context.Context, setup sdk.Setup) {
	for tick := time.Tick(refreshEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			setup.Relist()
		}
	}
}

// read lists the document's operations, and has calls go by it from now on.
func (p *plugin) read(ctx context.Context) (sdk.Listing, error) {
	defer debug.FreeOSMemory() // The document's tree is twenty times its text, and an idle process would keep that for minutes.
	open := p.openFile
	if isURL(string(p.Document)) {
		open = p.openURL
	}
	source, err := open(ctx)
	if err != nil {
		return sdk.Listing{}, err
	}
	listing, api, err := p.tools(source)
	if err != nil {
		return sdk.Listing{}, err
	}
	p.api.Store(api)
	return listing, nil
}

func (p *plugin) openFile(context.Context) (*openapi.Source, error) {
	// References may lead anywhere in the configuration's folder, or for a document outside it in its own.
	dir, entry := "", filepath.ToSlash(filepath.Clean(string(p.Document)))
	if !filepath.IsLocal(entry) {
		dir, entry = filepath.Split(entry)
	}
	source, err := openapi.Read(entry, func(name string) (string, error) { return readText(filepath.Join(dir, name)) })
	if err != nil {
		return nil, sdk.InvalidArgument("document", "cannot be read: %v", err)
	}
	return source, nil
}

func readText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	raw, err := io.ReadAll(io.LimitReader(file, maxDocument+1))
	if len(raw) > maxDocument {
		return "", fmt.Errorf("it is larger than %d MiB", maxDocument>>20)
	}
	return decode(raw), err
}

func decode(raw []byte) string {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), raw) // What is not text is replaced.
	return string(text)
}

// openURL keeps each good copy, for a start at which the server is down. No
// message has the URL, which may hold a key.
func (p *plugin) openURL(ctx context.Context) (*openapi.Source, error) {
	kept := filepath.Join(p.setup.StateDir, fmt.Sprintf("document-%.8x", sha256.Sum256([]byte(p.Document))))
	text, err := p.fetch(ctx)
	var source *openapi.Source
	if err == nil {
		source, err = readAlone(text)
	}
	if err == nil {
		fresh := fmt.Sprint(kept, ".", os.Getpid())
		if err := errors.Join(os.WriteFile(fresh, []byte(text), 0o600), os.Rename(fresh, kept)); err != nil {
			sdk.Logger(ctx).Warn("no copy of the document could be kept", "error", err)
		}
		return source, nil
	}
	text, missing := readText(kept)
	if missing != nil {
		return nil, &sdk.Error{Message: "the document could not be fetched (only a running host keeps a last good copy): " + err.Error()}
	}
	sdk.Logger(ctx).Warn("the document could not be fetched, so its last good copy is used", "error", err)
	return readAlone(text)
}

func readAlone(text string) (*openapi.Source, error) {
	entry := "document.yaml"
	if json.Valid([]byte(text)) {
		entry = "document.json"
	}
	source, err := openapi.Read(entry, func(name string) (string, error) {
		if name != entry {
			return "", errors.New("a document from a URL must be one file")
		}
		return text, nil
	})
	if err == nil && len(source.Operations) == 0 {
		err = errors.New("it has no operations")
	}
	return source, err
}

// fetch sends credentials only to the server that base_url says they are for.
func (p *plugin) fetch(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	client := upstream.Client{Name: "its server", MaxBytes: maxDocument, Header: http.Header{}}
	at, _ := url.Parse(string(p.Document)) // It passed isURL.
	complete := true
	for _, name := range p.accounts.needs {
		complete = complete && sdk.Credential(ctx, name).Reveal() != ""
	}
	if complete && p.baseURL != nil && p.baseURL.Scheme == at.Scheme && p.baseURL.Host == at.Host {
		if access, err := p.accounts.of(ctx).access(ctx); err == nil { // The document may be public.
			client.Header, client.Query = access.header, access.query
		}
	}
	response, err := client.Do(ctx, upstream.Request{URL: at.String(), Header: http.Header{"Accept": {"application/json, application/yaml, */*;q=0.8"}}})
	if len(client.Header) == 0 && (response.Status == http.StatusUnauthorized || response.Status == http.StatusForbidden) {
		err = fmt.Errorf("its server denied access (HTTP %d); headers go with that request only if base_url names the same server, and the plugin's block has any credentials that they need", response.Status)
	}
	return decode(response.Body), err
}
