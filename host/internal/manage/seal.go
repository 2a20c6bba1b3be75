package manage

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/caphost/caphost/host/internal/config"
)

// KeyFile is where, in its data folder, a lone host keeps the key of stored credentials.
const KeyFile = "credentials.key"

// sealed is a tenant's credentials for one provider, as they are stored.
type sealed struct {
	Names []string `json:"names"`
	Box   []byte   `json:"box"`
}

type sealer struct{ cipher.AEAD }

// newSealer takes the key from the configuration, or else from the data folder. Only
// a lone host makes one there, since hosts that share a ledger must share the key.
func newSealer(cfg *config.Config, create bool) (sealer, error) {
	secret, path := cfg.Admin.CredentialsKey, filepath.Join(cfg.DataDir, KeyFile)
	if secret == "" && cfg.Sets("admin.credentials_key") {
		return sealer{}, errors.New(`admin.credentials_key cannot be read here; "caphost check" says why`)
	}
	if secret == "" {
		text, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) && create && cfg.Ledger.URL == "" {
			if err = makeKeyFile(path); err == nil {
				text, err = os.ReadFile(path)
			}
		}
		if secret = strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff")); secret == "" && (err == nil || errors.Is(err, fs.ErrNotExist)) {
			return sealer{}, errors.New("there is no key for stored credentials; give every host the same admin.credentials_key")
		} else if err != nil {
			return sealer{}, fmt.Errorf("%s in the data folder cannot be used: %w", KeyFile, errors.Unwrap(err))
		}
	}
	// None of these fails for a key of this size.
	key, _ := hkdf.Key(sha256.New, []byte(secret), nil, "caphost stored credentials", 32)
	block, _ := aes.NewCipher(key)
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return sealer{aead}, nil
}

// makeKeyFile links a whole file into place, so that of a host and a command that race, one wins.
func makeKeyFile(path string) error {
	draft, err := os.CreateTemp(filepath.Dir(path), KeyFile+".*")
	if err != nil {
		return err
	}
	defer func() { _ = draft.Close(); _ = os.Remove(draft.Name()) }()
	if _, err = draft.WriteString(rand.Text() + rand.Text() + "\n"); err == nil {
		err = draft.Sync()
	}
	if err == nil {
		err = os.Link(draft.Name(), path)
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// seal ties the values to their tenant and provider, so that a box copied to another row opens nothing.
func (s sealer) seal(tenant string, own config.Credentials) sealed {
	text, _ := json.Marshal(own.Values) // Strings always encode.
	return sealed{slices.Sorted(maps.Keys(own.Values)), s.Seal(nil, nil, text, []byte(tenant+"/"+own.Provider))}
}

func (s sealer) open(tenant, provider string, box sealed) (values map[string]string, err error) {
	text, err := s.Open(nil, nil, box.Box, []byte(tenant+"/"+provider))
	if err != nil {
		return nil, errors.New("they were stored under another key; restore that admin.credentials_key, or store them again")
	}
	err = json.Unmarshal(text, &values)
	return values, err
}
