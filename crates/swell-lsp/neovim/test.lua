-- Drives the language server from Neovim, on an unsaved buffer and on an OpenCL file.
--
--     SWELL=path/to/swell SOURCE=path/to/filter.cl nvim --headless --clean -c 'luafile test.lua'

local PATIENCE_MS = 60000

local function wait(what, test)
  assert(vim.wait(PATIENCE_MS, test, 10), "there is no " .. what)
end

local function attach(...)
  local id = vim.lsp.start_client({ name = "swell", cmd = { vim.env.SWELL, "lsp", ... }, flags = { debounce_text_changes = 0 } })
  vim.lsp.buf_attach_client(0, id)
  wait("server", function() return vim.lsp.get_client_by_id(id).initialized end)
  return function(method, params)
    params = vim.tbl_extend("force", vim.lsp.util.make_position_params(0, "utf-16"), params or {})
    local response = vim.lsp.get_client_by_id(id).request_sync(method, params, PATIENCE_MS, vim.api.nvim_get_current_buf())
    return assert(response.result, vim.inspect(response))
  end
end

local function ir()
  vim.api.nvim_buf_set_name(0, "unsaved.ll")
  vim.api.nvim_buf_set_lines(0, 0, -1, true, {
    "define amdgpu_kernel void @k(ptr addrspace(1) %out) {",
    '  %"é😀" = call i32 @llvm.amdgcn.workitem.id.x()  store i32 %typo, ptr addrspace(1) %out',
    "  ret void",
    "}",
  })
  local ask = attach()
  wait("error", function() return #vim.diagnostic.get(0) == 1 end)
  local found = vim.diagnostic.get(0)[1]
  assert(vim.fn.getline(2):sub(found.col + 1, found.end_col) == "%typo", vim.inspect(found))
  vim.api.nvim_buf_set_text(0, 1, found.col, 1, found.end_col, { '%"é😀"' })
  wait("end of the error", function() return #vim.diagnostic.get(0) == 0 end)
  vim.api.nvim_win_set_cursor(0, { 2, found.col })
  assert(ask("textDocument/hover").contents.value:find("divergent"))
  vim.lsp.util.apply_workspace_edit(ask("textDocument/rename", { newName = "id" }), "utf-16")
  assert(vim.fn.getline(2) == "  %id = call i32 @llvm.amdgcn.workitem.id.x()  store i32 %id, ptr addrspace(1) %out")
  local lens = ask("textDocument/codeLens")[1].command
  assert(lens.title:find("occupancy 16/16"), lens.title)
  assert(ask("workspace/executeCommand", lens):find("global_store_b32"))
end

local function source()
  vim.cmd("edit! " .. vim.fn.fnameescape(vim.env.SOURCE))
  vim.cmd("saveas! saved.cl")
  local ask = attach("--max-vgprs", "40")
  local function lines_with(text)
    local found = vim.tbl_filter(function(it) return it.message:find(text) end, vim.diagnostic.get(0))
    return table.concat(vim.tbl_map(function(it) return vim.fn.getline(it.lnum + 1) end, found), "\n")
  end
  wait("spill", function() return lines_with("spills %d+ VGPR.*in the loop at line 14"):find("fmaf") ~= nil end)
  local lenses = ask("textDocument/codeLens")
  assert(#lenses == 3 and vim.fn.getline(lenses[1].range.start.line + 1):find("kernel void recursive_filter"))
  vim.cmd("1s/48/8/ | write")
  wait("end of the spills", function() return #vim.diagnostic.get(0) == 0 end)
  vim.cmd("10s/float/flaot/ | write")
  wait("error from clang", function() return lines_with("flaot"):find("flaot sums") ~= nil end)
end

local passed, failure = pcall(function()
  ir()
  source()
end)
print(passed and "Neovim: passed\n" or failure .. "\n")
vim.cmd(passed and "qall!" or "cquit")
