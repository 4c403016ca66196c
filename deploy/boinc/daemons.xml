<!-- These go into the <daemons> of the project's config.xml. With any word after a script's name, it gets no files. -->
<daemon>
    <cmd>script_validator --app ozma --init_script ozma_check --compare_script ozma_compare</cmd>
</daemon>
<daemon>
    <cmd>script_assimilator --app ozma --script ozma_assimilate</cmd>
</daemon>
