module github.com/caphost/caphost/ci/tools

go 1.26.0
