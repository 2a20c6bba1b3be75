package supervisor

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/caphost/caphost/sdk/hosting"
	"github.com/caphost/caphost/sdk/hosting/schema"
)

const (
	tenantMark = "{{tenant}}"
	// noTenant stands for the mark in the process of no tenant. No tenant can have this name.
	noTenant = ".none"
)

// For returns the spec of one tenant's process, or with no tenant the first
// process's. Its sandbox has the files and programs that the settings name,
// going by d, which may be nil. The files are also returned.
func (s Spec) For(tenant string, d *hosting.Description) (_ Spec, files []string, err error) {
	fill := func(text string) string { return strings.ReplaceAll(text, tenantMark, cmp.Or(tenant, noTenant)) }
	var commands [][]string
	var programs []string
	var own []string // the paths that are the tenant's, as written
	if d != nil && len(d.PathSettings)+len(d.CommandSettings) > 0 {
		settings := []byte{'{'}
		for name, value := range schema.Members(s.Settings) {
			var path string
			var command []string
			switch {
			case slices.Contains(d.PathSettings, name) && json.Unmarshal(value, &path) == nil && path != "":
				files = append(files, referred(s.locate(path), filepath.IsLocal(path), s.locate("."))...)
			case slices.Contains(d.CommandSettings, name) && json.Unmarshal(value, &command) == nil && len(command) > 0:
				for i, word := range command {
					if strings.Contains(word, tenantMark) && s.PerTenant != nil && !*s.PerTenant {
						return s, nil, fmt.Errorf("per_tenant = false has tenants share one process, so its setting %s cannot hold %s; remove one of the two", name, tenantMark)
					}
					if path := s.tenantsPath(word); path != "" {
						if own = append(own, path); strings.HasSuffix(path, tenantMark) {
							_ = os.Mkdir(fill(path), 0o700) // As for sandbox.read, below.
						}
					}
					command[i] = fill(word)
				}
				commands, programs = append(commands, command), append(programs, s.programs(command)...)
				value, _ = json.Marshal(command)
			}
			settings = schema.AppendMember(settings, name, value)
		}
		s.Settings = append(settings, '}')
	}
	named := slices.Concat(files, programs)
	if s.Sandbox == nil {
		return s, named, nil
	}
	policy := *s.Sandbox
	policy.Read, policy.Write, policy.Commands = slices.Clone(files), nil, commands
	for _, path := range slices.Concat(own, s.Sandbox.Read, s.Sandbox.Write) {
		if dir := tenantsFolder(path); dir != "" {
			policy.Divided = append(policy.Divided, dir)
		}
	}
	for _, path := range s.Sandbox.Read {
		if strings.HasSuffix(path, tenantMark) {
			_ = os.MkdirAll(fill(path), 0o700) // Where the host may not write, the operator makes them.
		}
		// What is for each tenant need not be there for every one.
		if _, err := os.Stat(fill(path)); err == nil || !strings.Contains(path, tenantMark) {
			policy.Read = append(policy.Read, fill(path))
		}
	}
	for _, path := range s.Sandbox.Write {
		if _, err := os.Stat(fill(path)); err != nil {
			if err := os.MkdirAll(fill(path), 0o700); err != nil {
				return s, nil, fmt.Errorf("making a folder of sandbox.write: %w", err)
			}
		}
		policy.Write = append(policy.Write, fill(path))
	}
	s.Sandbox = &policy
	return s, named, nil
}

// programs returns the paths that a command's first two words may be: a program,
// and an interpreter's script. Later ones may be data, which changes as it runs.
func (s Spec) programs(command []string) []string {
	paths := []string{s.locate(command[0])}
	if found, err := exec.LookPath(command[0]); err == nil && filepath.Base(command[0]) == command[0] {
		if paths[0] = found; len(command) > 1 && interpreter.MatchString(command[0]) {
			paths = append(paths, s.locate(command[1]))
		}
	}
	return paths
}

var interpreter = regexp.MustCompile(`^(node|python[0-9.]*|ruby|sh|bash)$`)

// tenantsFolder returns the folder in which a path is another for each tenant, or nothing.
func tenantsFolder(path string) string {
	if before, _, found := strings.Cut(path, tenantMark); found {
		return filepath.Dir(before + tenantMark)
	}
	return ""
}

// tenantsPath returns the path that an argument such as "files/{{tenant}}" or
// "--root=files/{{tenant}}" names. It returns nothing unless that folder, files, exists.
func (s Spec) tenantsPath(word string) string {
	if _, value, joined := strings.Cut(word, "="); joined && strings.HasPrefix(word, "-") {
		word = value
	}
	if info, err := os.Stat(tenantsFolder(s.locate(word))); err != nil || !info.IsDir() || filepath.Base(word) == word {
		return ""
	}
	return s.locate(word)
}

func (s Spec) locate(path string) string {
	if !filepath.IsAbs(path) {
		path, _ = filepath.Abs(filepath.Join(s.Dir, path))
	}
	return path
}
